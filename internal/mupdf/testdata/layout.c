// Prints the sizes and offsets that the binding relies on.
#include <stdio.h>

#include "abi.h"

#define SHOW(x) printf("%s %zu\n", #x, x)

int main(void) {
	puts(FZ_VERSION);
	SHOW(sizeof(fz_device));
	SHOW(offsetof(fz_device, fill_path));
	SHOW(offsetof(fz_device, stroke_path));
	SHOW(offsetof(fz_device, fill_text));
	SHOW(offsetof(fz_device, stroke_text));
	SHOW(offsetof(fz_device, clip_text));
	SHOW(offsetof(fz_device, ignore_text));
	SHOW(offsetof(fz_device, fill_shade));
	SHOW(offsetof(fz_device, fill_image));
	SHOW(offsetof(fz_device, fill_image_mask));
	SHOW(offsetof(fz_text, head));
	SHOW(offsetof(fz_text_span, len));
	SHOW(offsetof(fz_text_span, items));
	SHOW(offsetof(fz_text_span, next));
	SHOW(sizeof(fz_text_item));
	SHOW(offsetof(fz_text_item, cid));
	SHOW(offsetof(fz_stroke_state, linewidth));
	SHOW(sizeof(fz_path_walker));
	SHOW(sizeof(fz_color_params));
	SHOW(offsetof(fz_image, colorspace));
	SHOW(offsetof(fz_image, w));
	SHOW(offsetof(fz_image, get_pixmap));
	SHOW(offsetof(fz_compressed_buffer, params.type));
	SHOW(offsetof(fz_compressed_buffer, params.u.flate.bpc));
	SHOW(offsetof(fz_compressed_buffer, buffer));
	SHOW((size_t)FZ_IMAGE_FLATE);
	SHOW(offsetof(fz_stream, pos));
	SHOW(offsetof(fz_stream, rp));
	SHOW(offsetof(fz_stream, state));
	SHOW(offsetof(fz_colorspace, type));
	SHOW(offsetof(fz_colorspace, n));
	SHOW(offsetof(fz_colorspace, u.separation.eval));
	SHOW((size_t)FZ_COLORSPACE_SEPARATION);
}
