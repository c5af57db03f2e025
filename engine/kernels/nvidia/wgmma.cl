// Hopper's product for four warps at once. The left side comes from registers, laid out as for
// `multiply_add`, and the right side straight from local memory. It runs while the warps go on.
//
// The compiler writes PTX for sm_90, which has neither this product nor more than 48 KiB of local
// memory. So both are written as comments, which the host uncovers once it has named sm_90a.

#define WGMMA 1
#define gemm_mma gemm_wgmma
#define COVERED "//sm_90a "

#undef reserve_local_memory
#define reserve_local_memory(address, pieces)                                                      \
    uint address;                                                                                  \
    asm volatile("mov.u32 %0, 0;\n" COVERED ".shared .align 128 .b8 ring[%1]; mov.u32 %0, ring;"   \
                 : "=r"(address) : "n"(16 * (pieces)))

// `address` is that of 8x8 blocks of halves. The next in depth is 128 bytes on, and the next
// across is 512.
INLINE ulong right_side(uint address) { return upsample(512u / 16, 128u / 16 << 16 | address / 16); }

// One lane copies a whole block, and an `arrival` in local memory counts its bytes.
#define prepare_arrival(arrival)                                                                   \
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async.shared::cta;" ::"r"(arrival) : "memory")
#define expect_bytes(arrival, bytes)                                                               \
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(arrival), "n"(bytes) : "memory")
#define copy_bulk(to, from, bytes, arrival)                                                        \
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" \
                 ::"r"(to), "l"(from), "n"(bytes), "r"(arrival) : "memory")
#define await_arrival(arrival, round)                                                              \
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }" \
                 ::"r"(arrival), "r"(round) : "memory")

#define open_products() asm volatile(COVERED "wgmma.fence.sync.aligned;" ::: "memory")
#define close_products() asm volatile(COVERED "wgmma.commit_group.sync.aligned;" ::: "memory")
#define await_products() asm volatile(COVERED "wgmma.wait_group.sync.aligned 0;" ::: "memory")
// Keeps the compiler from moving a use of the value across the lines above.
#define pin(value) asm volatile("" : "+f"(value) :: "memory")

#define NAMES_2 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define NAMES_3 NAMES_2 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
#define NAMES_4 NAMES_3 ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define NAMES_6 NAMES_4 ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79,%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define NAMES_8 NAMES_6 ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111,%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
#define PRODUCT_2 "m64n64k16.f32.f16.f16 {" NAMES_2 "}, {%32,%33,%34,%35}, %36"
#define PRODUCT_3 "m64n96k16.f32.f16.f16 {" NAMES_3 "}, {%48,%49,%50,%51}, %52"
#define PRODUCT_4 "m64n128k16.f32.f16.f16 {" NAMES_4 "}, {%64,%65,%66,%67}, %68"
#define PRODUCT_6 "m64n192k16.f32.f16.f16 {" NAMES_6 "}, {%96,%97,%98,%99}, %100"
#define PRODUCT_8 "m64n256k16.f32.f16.f16 {" NAMES_8 "}, {%128,%129,%130,%131}, %132"

#define FOUR(s) "+f"((s)[0]), "+f"((s)[1]), "+f"((s)[2]), "+f"((s)[3])
#define BLOCK(s, j) FOUR((s)[4 * j]), FOUR((s)[4 * j + 1]), FOUR((s)[4 * j + 2]), FOUR((s)[4 * j + 3])
#define SUMS_2(s) BLOCK(s, 0), BLOCK(s, 1)
#define SUMS_3(s) SUMS_2(s), BLOCK(s, 2)
#define SUMS_4(s) SUMS_3(s), BLOCK(s, 3)
#define SUMS_6(s) SUMS_4(s), BLOCK(s, 4), BLOCK(s, 5)
#define SUMS_8(s) SUMS_6(s), BLOCK(s, 6), BLOCK(s, 7)

// sums (16 by 32 * TN for each warp) += a (16x16) * right.
#define start_product(sums, a, right)                                                              \
    asm volatile(COVERED "wgmma.mma_async.sync.aligned." JOIN(PRODUCT_, TN) ", 1, 1, 1, 0;"                \
                 : JOIN(SUMS_, TN)(sums)                                                           \
                 : "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "l"(right))
