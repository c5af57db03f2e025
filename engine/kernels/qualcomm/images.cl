// Makes gemm_direct.cl read both sides through images of four values a pixel, which lie over the
// same buffers. On Adreno only images pass through the first-level cache.

#define gemm_direct gemm_image
#define SIDE __read_only image1d_buffer_t

// A place in a side is counted in pixels.
typedef int cursor;
#define cursor_at(side, values) ((values) >> 2)
#define ahead(values) ((values) / 4)

#if HALF_MATH
#define terms4(side, at) read_imageh(side, at)
#else
#define terms4(side, at) read_imagef(side, at)
#endif
#if VW == 4
#define termsV terms4
#else
#define termsV(side, at) (termV)(terms4(side, at), terms4(side, (at) + 1))
#endif
