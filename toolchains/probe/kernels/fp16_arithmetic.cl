#pragma OPENCL EXTENSION cl_khr_fp16 : enable

kernel void known_answer(global const half *from, global half *to) {
    const size_t item = get_global_id(0);
    to[item] = from[item] * (half)0.5f + (half)3.0f;
}
