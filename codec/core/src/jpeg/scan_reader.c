#include <string.h>

#include "jpeg/scans.h"

enum { QUICK_BITS = 9 };

typedef struct {
    uint16_t quick[1 << QUICK_BITS]; /* a short code's length * 256 + symbol; 0 for a longer one */
    Bytes stored;
} Table;

typedef struct {
    Bytes data;
    size_t at;
    uint64_t bits;      /* the next at the top */
    int count, unreal;  /* of those; the last `unreal` lie past the data or a restart marker */
    int is_lost;        /* there was a code or a run that cannot be */
    int run, ended_run; /* blocks left in an end-of-block run; and its length, until its habit is noted */
    Writer *habits;
} Source;

static void build_table(Table *table, Bytes stored) {
    memset(table->quick, 0, sizeof table->quick);
    table->stored = stored;
    for (int length = 1, at = 0, index = 16; stored.size && length <= QUICK_BITS; length++)
        for (int i = 0; i < stored.data[length - 1]; i++, index++)
            for (int copies = 1 << (QUICK_BITS - length); copies-- && at < 1 << QUICK_BITS;)
                table->quick[at++] = (uint16_t)(length << 8 | stored.data[index]);
}

ALWAYS_INLINE void refill(Source *source) {
    for (const uint8_t *data = source->data.data; source->count <= 56; source->count += 8) {
        const size_t left = source->data.size - source->at;
        if (!left || (data[source->at] == 0xFF && (left < 2 || data[source->at + 1]))) {
            source->unreal += 8;
        } else {
            source->bits |= (uint64_t)data[source->at] << (56 - source->count);
            source->at += data[source->at] == 0xFF ? 2 : 1;
        }
    }
}

/* Up to 16. */
ALWAYS_INLINE int take(Source *source, int count) {
    if (source->count < count) refill(source);
    const int value = (int)(source->bits >> 1 >> (63 - count));
    source->bits <<= count;
    source->count -= count;
    return value;
}

ALWAYS_INLINE int take_signed(Source *source, int count) {
    const int value = take(source, count);
    return value - (((1 << count) - 1) & -(value < (1 << count) >> 1));
}

ALWAYS_INLINE int take_symbol(Source *source, const Table *table) {
    if (source->count < 16) refill(source);
    const int quick = table->quick[source->bits >> (64 - QUICK_BITS)];
    if (quick) {
        take(source, quick >> 8);
        return quick & 255;
    }
    for (int length = 1, first = 0, index = 16; table->stored.size && length <= 16; length++) {
        const int count = table->stored.data[length - 1], rank = (int)(source->bits >> (64 - length)) - first;
        if (rank >= 0 && rank < count) {
            take(source, length);
            return table->stored.data[index + rank];
        }
        first = 2 * (first + count);
        index += count;
    }
    source->is_lost = 1;
    return 0;
}

/* A run is the usual one if it could not have been longer. */
ALWAYS_INLINE void note_run(Source *source, int could_go_on) {
    if (!source->ended_run) return;
    isth_write_varint(source->habits,
                      could_go_on && source->ended_run < LONGEST_RUN ? (uint64_t)source->ended_run : 0);
    source->ended_run = 0;
}

/* Returns whether the symbol starts a run, of which this block is the first. */
ALWAYS_INLINE int starts_run(Source *source, const Scan *scan, int symbol) {
    const int ends_block = !(symbol & 15) && symbol != SIXTEEN_ZEROS;
    note_run(source, ends_block);
    if (ends_block && scan->first)
        source->run = source->ended_run = (1 << (symbol >> 4)) + take(source, symbol >> 4);
    return ends_block;
}

ALWAYS_INLINE void read_first(Source *source, const Scan *scan, const Table *table, int16_t *block) {
    for (int k = larger(scan->first, 1); !source->run && k <= scan->last; k++) {
        const int symbol = take_symbol(source, table);
        if (starts_run(source, scan, symbol)) break;
        if ((k += symbol >> 4) > scan->last) {
            source->is_lost = 1;
            break;
        }
        block[k] = (int16_t)(take_signed(source, symbol & 15) * (1 << scan->shift));
    }
    source->run -= source->run > 0;
}

/* Passes `zeros` coefficients that are still zero, with a bit for each that is not, and stops at the next. */
ALWAYS_INLINE int refine_up_to(Source *source, const Scan *scan, int16_t *block, int k, int zeros) {
    for (; k <= scan->last && (block[k] || zeros--); k++)
        if (block[k] && take(source, 1))
            block[k] = (int16_t)(block[k] + (block[k] < 0 ? -1 : 1) * (1 << scan->shift));
    return k;
}

ALWAYS_INLINE void read_refinement(Source *source, const Scan *scan, const Table *table, int16_t *block) {
    int k = scan->first;
    for (; !source->run && k <= scan->last; k++) {
        const int symbol = take_symbol(source, table);
        if (starts_run(source, scan, symbol)) break;
        const int value = take_signed(source, (symbol & 15) > 0) * (1 << scan->shift);
        k = refine_up_to(source, scan, block, k, symbol >> 4);
        if (k > scan->last)
            source->is_lost = 1;
        else
            block[k] = (int16_t)value;
    }
    if (source->run) {
        refine_up_to(source, scan, block, k, COEFFICIENTS);
        source->run--;
    }
}

/* Ends an interval, and returns whether a restart marker follows. */
ALWAYS_INLINE int read_padding(Source *source, int *habit) {
    const int count = (source->count - source->unreal) % 8, bits = take(source, count);
    note_run(source, 0);
    if (count) /* With no bits any habit serves, and the one before costs least. */
        *habit = bits == (1 << count) - 1 ? PADDED_WITH_ONES
                 : bits                   ? PADDED_OTHERWISE + bits
                                          : PADDED_WITH_ZEROS;
    isth_write_varint(source->habits, (uint64_t)*habit);
    if (source->count > source->unreal || source->data.size - source->at < 2) return 0;
    *source = (Source){source->data, source->at + 2, .habits = source->habits};
    return 1;
}

int isth_read_scan(const Frame *frame, const Scan *given, Bytes data, Writer *habits) {
    const Scan scan = *given;
    Order order;
    Table dc[MAX_COMPONENTS], ac[MAX_COMPONENTS];
    isth_set_order(&order, frame, &scan);
    for (int i = 0; i < scan.count; i++) {
        build_table(dc + i, scan.dc[i]);
        build_table(ac + i, scan.ac[i]);
    }
    Source source = {data, .habits = habits};
    int16_t levels[MAX_COMPONENTS] = {0};
    for (int unit = 0, habit = PADDED_WITH_ONES; unit < order.count; unit++) {
        const int column = unit % order.columns, row = unit / order.columns;
        if (!column && !isth_may_go_on(habits->context)) return 0;
        for (int i = 0; i < order.size; i++) {
            int16_t *block = block_in(&order, column, row, i);
            const int member = order.blocks[i].member;
            if (!scan.first && scan.is_refinement) {
                block[0] = (int16_t)(block[0] | take(&source, 1) << scan.shift);
            } else if (!scan.first) {
                const int length = take_symbol(&source, dc + member) & 15;
                levels[member] = (int16_t)(levels[member] + take_signed(&source, length));
                block[0] = (int16_t)(levels[member] * (1 << scan.shift));
            }
            if (scan.first && scan.is_refinement)
                read_refinement(&source, &scan, ac + member, block);
            else
                read_first(&source, &scan, ac + member, block);
        }
        if (source.is_lost || source.count < source.unreal) break;
        if (unit + 1 < order.count && (!scan.interval || (unit + 1) % scan.interval)) continue;
        if (!read_padding(&source, &habit)) break;
        memset(levels, 0, sizeof levels);
    }
    note_run(&source, 1);
    while (habits->size && !habits->data[habits->size - 1]) habits->size--;
    return !has_failed(habits->context);
}
