// Sums READS vectors a work-item, and writes one float so that the reads cannot be dropped.
// VECTOR is a float type. Neighbouring work-items read neighbouring vectors, `step` apart.
kernel void stream(global const VECTOR *from, global float *to, uint group_step, uint step) {
    global const VECTOR *first = from + get_group_id(0) * group_step + get_local_id(0);
    union {
        VECTOR whole;
        float parts[sizeof(VECTOR) / sizeof(float)];
    } sum;
    sum.whole = 0;
#pragma unroll
    for (uint read = 0; read < READS; read++) {
        sum.whole += first[read * step];
    }
    float total = 0;
#pragma unroll
    for (uint part = 0; part < sizeof(VECTOR) / sizeof(float); part++) {
        total += sum.parts[part];
    }
    to[get_global_id(0)] = total;
}
