// Each work-item takes a value from the far end of its group, through local memory. All values
// are small multiples of 0.5, so every device must give exactly the same answer.
kernel void known_answer(global const float *from, global float *to, local float *staged) {
    const size_t item = get_local_id(0);
    staged[item] = from[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    to[get_global_id(0)] = staged[get_local_size(0) - 1 - item] * 0.5f + 3.0f;
}
