#include <stdlib.h>
#include <string.h>

#include "jpeg/scans.h"

typedef uint32_t Codes[256]; /* by symbol: its code * 32 + length, or 0 for none */

typedef struct {
    uint8_t *to;
    uint64_t bits; /* the latest lowest */
    int count;     /* under 32 between calls */
    int is_lost;   /* a symbol had no code, so nothing more is written */
    int run;       /* blocks left in an end-of-block run */
    Reader *habits;
    /* For looking ahead, in a scan of one component. */
    const Order *order;
    int unit, interval_end;
} Sink;

static void build_codes(Codes codes, Bytes stored) {
    memset(codes, 0, sizeof(Codes));
    const uint8_t *symbol = stored.size ? stored.data + 16 : NULL;
    for (uint32_t length = 1, code = 0; symbol && length <= 16; length++, code *= 2)
        for (int i = 0; i < stored.data[length - 1]; i++, symbol++, code++)
            if (!codes[*symbol] && !(code >> length)) codes[*symbol] = code << 5 | length;
}

ALWAYS_INLINE void flush(Sink *sink) {
    while (sink->count >= 8) {
        sink->count -= 8;
        const uint8_t byte = (uint8_t)(sink->bits >> sink->count);
        sink->to[0] = byte;
        sink->to[1] = 0;
        sink->to += 1 + (byte == 0xFF);
    }
}

/* Up to 32, with nothing above them. */
ALWAYS_INLINE void put(Sink *sink, uint32_t bits, int count) {
    if (sink->is_lost) return;
    sink->bits = sink->bits << count | bits;
    sink->count += count;
    if (sink->count < 32) return;
    const uint32_t word = (uint32_t)(sink->bits >> (sink->count - 32));
    if ((~word - 0x01010101u) & word & 0x80808080u) { /* a byte is 0xFF */
        flush(sink);
    } else {
        for (int i = 0; i < 4; i++) sink->to[i] = (uint8_t)(word >> (24 - 8 * i));
        sink->to += 4;
        sink->count -= 32;
    }
}

/* The symbol, and then the low `count` bits of `extra`. */
ALWAYS_INLINE void put_symbol(Sink *sink, const Codes codes, int symbol, int extra, int count) {
    sink->is_lost |= !codes[symbol];
    put(sink, codes[symbol] >> 5 << count | ((uint32_t)extra & ((1u << count) - 1)),
        (int)(codes[symbol] & 31) + count);
}

ALWAYS_INLINE void put_value(Sink *sink, const Codes codes, int zeros, int value) {
    const int length = bit_length(abs(value));
    sink->is_lost |= length > 15;
    put_symbol(sink, codes, zeros << 4 | (length & 15), value - (value < 0), length & 15);
}

static int next_habit(Reader *habits) {
    return habits->rest.size ? (int)(isth_read_varint(habits) & LONGEST_RUN) : 0;
}

/* A bit for each coefficient that this scan gives its first bit. */
ALWAYS_INLINE uint64_t news_of(const Scan *scan, const int16_t *block) {
    const int least = 1 << scan->shift, most = scan->is_refinement ? 2 * least - 1 : INT32_MAX;
    uint8_t flags[COEFFICIENTS];
    uint64_t news = 0;
    for (int k = 0; k < COEFFICIENTS; k++) flags[k] = (abs(block[k]) >= least) & (abs(block[k]) <= most);
    for (int k = 0; k < COEFFICIENTS; k += 8) {
        uint64_t eight = 0;
        for (int i = 0; i < 8; i++) eight |= (uint64_t)flags[k + i] << 8 * i;
        news |= eight * 0x0102040810204080u >> 56 << k; /* gathers each byte's lowest bit */
    }
    return news & UINT64_MAX << larger(scan->first, 1) & UINT64_MAX >> (63 - scan->last);
}

static int usual_run(const Scan *scan, const Order *order, int unit, int interval_end) {
    const int end = smaller(interval_end, unit + LONGEST_RUN);
    int next = unit + 1;
    while (next < end && !news_of(scan, block_in(order, next % order->columns, next / order->columns, 0)))
        next++;
    return next - unit;
}

ALWAYS_INLINE void start_run(Sink *sink, const Scan *scan, const Codes codes) {
    sink->run = scan->first ? next_habit(sink->habits) : 1;
    if (!sink->run) sink->run = usual_run(scan, sink->order, sink->unit, sink->interval_end);
    const int length = bit_length(sink->run) - 1;
    put_symbol(sink, codes, length << 4, sink->run, length);
}

ALWAYS_INLINE void write_first(Sink *sink, const Scan *scan, const Codes codes, const int16_t *block) {
    int next = larger(scan->first, 1);
    for (uint64_t news = sink->run ? 0 : news_of(scan, block); news; news &= news - 1) {
        const int k = lowest_bit(news), size = abs(block[k]) >> scan->shift;
        for (; k - next > 15; next += 16) put_symbol(sink, codes, SIXTEEN_ZEROS, 0, 0);
        put_value(sink, codes, k - next, block[k] < 0 ? -size : size);
        next = k + 1;
    }
    if (!sink->run && next <= scan->last) start_run(sink, scan, codes);
    sink->run -= sink->run > 0;
}

/* A bit for each coefficient from `k` up to `end` that an earlier scan began. */
ALWAYS_INLINE void put_corrections(Sink *sink, const Scan *scan, const int16_t *block, int k, int end) {
    for (; k < end; k++)
        if (abs(block[k]) >> scan->shift > 1) put(sink, (uint32_t)abs(block[k]) >> scan->shift & 1, 1);
}

ALWAYS_INLINE void write_refinement(Sink *sink, const Scan *scan, const Codes codes, const int16_t *block) {
    int next = scan->first;
    uint64_t news = sink->run ? 0 : news_of(scan, block);
    for (int k = next, zeros = 0; news; k++) {
        const int is_new = news >> k & 1;
        if (!is_new && (abs(block[k]) >> scan->shift || zeros++ < 15)) continue;
        put_symbol(sink, codes, is_new ? zeros << 4 | 1 : SIXTEEN_ZEROS, block[k] > 0, is_new);
        put_corrections(sink, scan, block, next, k);
        news &= ~((uint64_t)1 << k);
        next = k + 1;
        zeros = 0;
    }
    if (!sink->run && next <= scan->last) start_run(sink, scan, codes);
    if (!sink->run) return;
    put_corrections(sink, scan, block, next, scan->last + 1);
    sink->run--;
}

ALWAYS_INLINE void write_padding(Sink *sink) {
    const int habit = next_habit(sink->habits), count = -sink->count & 7;
    const int bits = habit == PADDED_WITH_ONES    ? 255
                     : habit == PADDED_WITH_ZEROS ? 0
                                                  : habit - PADDED_OTHERWISE;
    put(sink, (uint32_t)(bits & ((1 << count) - 1)), count);
    flush(sink);
}

int isth_write_scan(Writer *file, const Frame *frame, const Scan *given, Bytes habits, size_t size) {
    const Scan scan = *given;
    const size_t start = file->size;
    Order order;
    Codes dc[MAX_COMPONENTS], ac[MAX_COMPONENTS];
    isth_set_order(&order, frame, &scan);
    for (int i = 0; i < scan.count; i++) {
        build_codes(dc[i], scan.dc[i]);
        build_codes(ac[i], scan.ac[i]);
    }
    const int interval = scan.interval ? scan.interval : order.count;
    Reader reader = {file->context, habits, "JPEG"};
    Sink sink = {.habits = &reader, .order = &order, .interval_end = smaller(interval, order.count)};
    int levels[MAX_COMPONENTS] = {0};
    for (; sink.unit < order.count && !sink.is_lost && file->size - start < size; sink.unit++) {
        const int column = sink.unit % order.columns, row = sink.unit / order.columns;
        if (!column && !isth_may_go_on(file->context)) return 0;
        sink.to = isth_reserve(file, (uint64_t)order.size * MOST_BLOCK_BYTES);
        if (!sink.to) return 0;
        for (int i = 0; i < order.size; i++) {
            const int16_t *block = block_in(&order, column, row, i);
            const int member = order.blocks[i].member, level = block[0] >> scan.shift;
            if (!scan.first && scan.is_refinement) {
                put(&sink, (uint32_t)level & 1, 1);
            } else if (!scan.first) {
                put_value(&sink, dc[member], 0, level - levels[member]);
                levels[member] = level;
            }
            if (scan.first && scan.is_refinement)
                write_refinement(&sink, &scan, ac[member], block);
            else if (scan.last)
                write_first(&sink, &scan, ac[member], block);
        }
        if (sink.unit + 1 == sink.interval_end) {
            write_padding(&sink);
            if (sink.interval_end < order.count && !sink.is_lost) {
                *sink.to++ = 0xFF;
                *sink.to++ = (uint8_t)(0xD0 + sink.unit / interval % 8);
            }
            sink.interval_end = smaller(sink.interval_end + interval, order.count);
            sink.run = 0;
            memset(levels, 0, sizeof levels);
        }
        flush(&sink);
        file->size = (size_t)(sink.to - file->data);
    }
    if (file->size - start > size) file->size = start + size;
    return !has_failed(file->context);
}
