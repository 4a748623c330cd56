/* A number that threads share. It orders no other memory. C11's atomics would shut out MSVC. */
#ifndef ISTHMUS_COUNTER_H
#define ISTHMUS_COUNTER_H

#include <stdint.h>

typedef struct {
    _Alignas(8) int64_t value;
} Counter;

/* counter_add returns the value before. */
#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>

static inline int64_t counter_value(const Counter *counter) { return __iso_volatile_load64(&counter->value); }

static inline int64_t counter_add(Counter *counter, int64_t amount) {
    return _InterlockedExchangeAdd64(&counter->value, amount);
}
#else
static inline int64_t counter_value(const Counter *counter) {
    return __atomic_load_n(&counter->value, __ATOMIC_RELAXED);
}

static inline int64_t counter_add(Counter *counter, int64_t amount) {
    return __atomic_fetch_add(&counter->value, amount, __ATOMIC_RELAXED);
}
#endif

#endif
