// Computes in fp32 on values that are stored in 16 bits.
kernel void known_answer(global const half *from, global half *to) {
    const size_t item = get_global_id(0);
    vstore_half(vload_half(item, from) * 0.5f + 3.0f, item, to);
}
