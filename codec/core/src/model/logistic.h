/* The two tables from which the exact codings make their distributions (docs/model-file.md, section 4). */
#ifndef ISTHMUS_LOGISTIC_H
#define ISTHMUS_LOGISTIC_H

#include "model/model.h"

enum { SIGMOID_REACH = 12 << 8, POWERS = 256 };

typedef struct {
    const uint16_t *sigmoid; /* from -SIGMOID_REACH to SIGMOID_REACH; it never falls */
    const uint16_t *powers;  /* 2^(12 + i / POWERS) */
} Logistic;

int isth_read_logistic(const Loading *loading, Logistic *logistic);

/* 2^(12 + x / 256), for x from 0 to 4095. */
ALWAYS_INLINE int32_t power(const Logistic *logistic, int32_t x) {
    return logistic->powers[x & 255] << (x >> 8);
}

#endif
