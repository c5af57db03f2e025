// Copies a tensor, without its padding, to the buffer that the host reads.
//
// A work-item writes a packet: four floats and their checksum. The host works that out
// again, so it notices a transfer that changed a value. `serial` differs on every run, so it also
// notices a buffer that was not written at all.

KERNEL gather(__global const stored* restrict input, __global uint* restrict packets,
              const int first_packet, const int values, const int channels, const int pitch,
              const uint serial) {
    const int own = get_global_id(0), packet = first_packet + own;
    if (own * 4 >= values) return;
    uint checksum = serial + packet;
    for (int n = 0; n < 4; n++) {
        const int at = min(own * 4 + n, values - 1);
        const uint bits = as_uint(load1(input + at / channels * pitch + at % channels));
        packets[packet * 5 + n] = bits;
        checksum = rotate((checksum ^ bits) * 0x9e3779b1u, 15u);
    }
    packets[packet * 5 + 4] = checksum;
}
