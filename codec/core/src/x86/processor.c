/* Which vector instructions the processor has, and the system keeps the registers of. */
#include "x86/avx2.h"

#if !defined(HAS_AVX2_KERNELS)

int isth_has_avx2(void) { return 0; }

int isth_has_avx512(void) { return 0; }

#elif !defined(_WIN32)

/* The compiler's runtime asked once, at loading. In a virtual machine each asking is slow. */
int isth_has_avx2(void) { return __builtin_cpu_supports("avx2"); }

int isth_has_avx512(void) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512vnni");
}

#else /* MSVC has no such runtime, and in a DLL that zig links it reports no features. */

typedef struct {
    uint32_t eax, ebx, ecx, edx;
} Registers;

#if defined(__GNUC__) || defined(__clang__)
#include <cpuid.h>

static Registers ask(uint32_t leaf) {
    Registers answer;
    __cpuid_count(leaf, 0, answer.eax, answer.ebx, answer.ecx, answer.edx);
    return answer;
}

static uint32_t saved_state(void) {
    uint32_t low;
    __asm__ volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
    return low;
}
#else
#include <intrin.h>

static Registers ask(uint32_t leaf) {
    int answer[4];
    __cpuidex(answer, (int)leaf, 0);
    return (Registers){(uint32_t)answer[0], (uint32_t)answer[1], (uint32_t)answer[2], (uint32_t)answer[3]};
}

static uint32_t saved_state(void) { return (uint32_t)_xgetbv(0); }
#endif

/* Leaf 7, or zeros unless the system saves all of `state` when it switches threads. */
static Registers features_given(uint32_t state) {
    const uint32_t osxsave = 1u << 27;
    if (ask(0).eax < 7 || !(ask(1).ecx & osxsave)) return (Registers){0};
    return (saved_state() & state) == state ? ask(7) : (Registers){0};
}

enum { YMM_STATE = 0x06, ZMM_STATE = 0xE6 };

int isth_has_avx2(void) {
    const uint32_t avx2 = 1u << 5;
    return (features_given(YMM_STATE).ebx & avx2) != 0;
}

int isth_has_avx512(void) {
    const uint32_t f_dq_bw_vl = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31, vnni = 1u << 11;
    const Registers features = features_given(ZMM_STATE);
    return (features.ebx & f_dq_bw_vl) == f_dq_bw_vl && (features.ecx & vnni) != 0;
}

#endif
