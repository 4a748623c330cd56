/* An allocator that notes the most that the library has held at once, on any threads. */
#ifndef ISTHMUS_METER_H
#define ISTHMUS_METER_H

#include <stdatomic.h>

#include "check.h"

typedef struct {
    atomic_ullong held, peak;
} Meter;

typedef union {
    size_t size;
    max_align_t alignment;
} MeterLabel;

static inline void *metered_allocate(void *user, size_t size) {
    Meter *meter = user;
    MeterLabel *label = malloc(sizeof *label + size);
    if (!label) return NULL;
    label->size = size;
    const unsigned long long held = atomic_fetch_add(&meter->held, size) + size;
    unsigned long long peak = meter->peak;
    while (held > peak && !atomic_compare_exchange_weak(&meter->peak, &peak, held)) continue;
    return label + 1;
}

static inline void metered_release(void *user, void *memory) {
    MeterLabel *label = (MeterLabel *)memory - 1;
    atomic_fetch_sub(&((Meter *)user)->held, label->size);
    free(label);
}

static inline IsthmusSettings metered_settings(Meter *meter, int threads) {
    IsthmusSettings settings;
    isthmus_default_settings(&settings);
    settings.allocator = (IsthmusAllocator){metered_allocate, metered_release, meter};
    settings.threads = threads;
    return settings;
}

#endif
