/* A yes or no whose probability is learned while coding (docs/photo-coding.md, section 7). */
#ifndef ISTHMUS_ADAPTIVE_H
#define ISTHMUS_ADAPTIVE_H

#include "base/two_ways.h"

/* Starts as zeros. */
typedef struct {
    int counts[2];
} Tally;

static inline int code_answer(Stream stream, Tally *tally, int answer) {
    enum { MEMORY = 1024 };
    int *counts = tally->counts;
    const int32_t split = (2 * counts[0] + 1) * 65536 / (2 * (counts[0] + counts[1]) + 2);
    if (stream.decoder) answer = code_point(stream.decoder) >= split;
    narrow(stream, answer ? split : 0, answer ? 65536 : split);
    counts[answer]++;
    if (counts[0] + counts[1] == MEMORY) {
        counts[0] /= 2;
        counts[1] /= 2;
    }
    return answer;
}

#endif
