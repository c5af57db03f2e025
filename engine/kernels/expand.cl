// Turns a word of bits for each point into a row of zeros and ones. VW is 8.

KERNEL expand(__global const uint* restrict words, __global stored* restrict output, const int rows,
              const int pitch) {
    const int at = get_global_id(0) * 8;
    if (at >= rows * pitch) return;
    const uint8 places = (uint8)(0, 1, 2, 3, 4, 5, 6, 7) + (uint)(at % pitch);
    storeV(output + at, convert_float8((uint8)words[at / pitch] >> places & 1u));
}
