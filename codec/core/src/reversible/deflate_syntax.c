#include "reversible/deflate_syntax.h"

#include <string.h>

#include "base/fixed_point.h"

enum { FIRST_LENGTH_SYMBOL = 257, LONGEST_MATCH_SYMBOL = 285, USED_DISTANCE_SYMBOLS = 30 };

static const uint8_t LENGTH_ORDER[LENGTH_SYMBOLS] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                     11, 4,  12, 3, 13, 2, 14, 1, 15};
static const struct {
    int extra_bits, shortest;
} RUNS[3] = {{2, 3}, {3, 3}, {7, 11}};

/* ---- Bits ---- */

/* At least the next 17 bits. */
static uint32_t peek(const BitReader *reader) {
    const uint64_t first = reader->position / 8;
    uint32_t window = 0;
    for (unsigned i = 0; i < 3 && first + i < reader->bytes.size; i++)
        window |= (uint32_t)reader->bytes.data[first + i] << 8 * i;
    return window >> reader->position % 8;
}

static void skip(BitReader *reader, int count) {
    reader->position += (uint64_t)count;
    if (reader->position > 8 * (uint64_t)reader->bytes.size) reader->has_failed = 1;
}

uint32_t isth_read_bits(BitReader *reader, int count) {
    const uint32_t value = peek(reader) & ((1u << count) - 1);
    skip(reader, count);
    return value;
}

void isth_write_bits(BitWriter *writer, uint32_t value, int count) {
    writer->pending |= (value & ((1u << count) - 1)) << writer->pending_bits;
    for (writer->pending_bits += count; writer->pending_bits >= 8; writer->pending_bits -= 8) {
        if (writer->size < writer->capacity)
            writer->data[writer->size++] = (uint8_t)writer->pending;
        else
            writer->has_failed = 1;
        writer->pending >>= 8;
    }
}

/* ---- Huffman codes ---- */

/* A code may be incomplete. 0 if it has more words than there is room for. */
static int make_code(HuffmanCode *code, const uint8_t *lengths, int count) {
    memset(code, 0, sizeof *code);
    memcpy(code->lengths, lengths, (size_t)count);
    for (int symbol = 0; symbol < count; symbol++) code->counts[lengths[symbol]]++;
    int next_word[LONGEST_CODE + 1] = {0}, next_place[LONGEST_CODE + 1] = {0};
    for (int length = 1; length < LONGEST_CODE; length++) {
        next_word[length + 1] = 2 * (next_word[length] + code->counts[length]);
        next_place[length + 1] = next_place[length] + code->counts[length];
    }
    for (int symbol = 0; symbol < count; symbol++) {
        const int length = lengths[symbol];
        if (!length) continue;
        const int word = next_word[length]++;
        if (word >> length) return 0;
        for (int bit = 0; bit < length; bit++)
            code->words[symbol] |= (uint16_t)((word >> bit & 1) << (length - 1 - bit));
        code->sorted[next_place[length]++] = (uint16_t)symbol;
    }
    return 1;
}

static int read_symbol(BitReader *reader, const HuffmanCode *code) {
    uint32_t window = peek(reader);
    int rank = 0, shorter = 0;
    for (int length = 1; length <= LONGEST_CODE; length++) {
        rank = 2 * rank + (int)(window & 1);
        window >>= 1;
        if (rank < code->counts[length]) {
            skip(reader, length);
            return code->sorted[shorter + rank];
        }
        rank -= code->counts[length];
        shorter += code->counts[length];
    }
    reader->has_failed = 1;
    return 0;
}

static void write_symbol(BitWriter *writer, const HuffmanCode *code, int symbol) {
    if (!code->lengths[symbol]) writer->has_failed = 1;
    isth_write_bits(writer, code->words[symbol], code->lengths[symbol]);
}

/* ---- Block headers ---- */

static int entry_extra_bits(int symbol) {
    return symbol < FIRST_RUN_SYMBOL ? 0 : RUNS[symbol - FIRST_RUN_SYMBOL].extra_bits;
}

int isth_add_length_entry(DeflateBlock *block, LengthEntry entry) {
    if (entry.symbol >= LENGTH_SYMBOLS || entry.extra >> entry_extra_bits(entry.symbol)) return 0;
    int length = entry.symbol, count = 1;
    if (entry.symbol >= FIRST_RUN_SYMBOL) {
        const int repeats = entry.symbol == FIRST_RUN_SYMBOL;
        if (repeats && !block->length_count) return 0;
        length = repeats ? block->lengths[block->length_count - 1] : 0;
        count = RUNS[entry.symbol - FIRST_RUN_SYMBOL].shortest + entry.extra;
    }
    if (block->length_count + count > block->literal_count + block->distance_count) return 0;
    memset(block->lengths + block->length_count, length, (size_t)count);
    block->length_count += count;
    block->entries[block->entry_count++] = entry;
    return 1;
}

static int make_entry_code(HuffmanCode *code, const DeflateBlock *block) {
    uint8_t lengths[LENGTH_SYMBOLS] = {0};
    for (int i = 0; i < block->ordered; i++) lengths[LENGTH_ORDER[i]] = block->ordered_lengths[i];
    return make_code(code, lengths, LENGTH_SYMBOLS);
}

static int make_block_codes(DeflateBlock *block) {
    uint8_t fixed[LITERAL_SYMBOLS + DISTANCE_SYMBOLS];
    const uint8_t *lengths = block->lengths;
    int literal_count = block->literal_count, distance_count = block->distance_count;
    if (block->type == FIXED_BLOCK) {
        memset(fixed, 8, LITERAL_SYMBOLS);
        memset(fixed + 144, 9, 256 - 144);
        memset(fixed + 256, 7, 280 - 256);
        memset(fixed + LITERAL_SYMBOLS, 5, DISTANCE_SYMBOLS);
        lengths = fixed;
        literal_count = LITERAL_SYMBOLS;
        distance_count = DISTANCE_SYMBOLS;
    }
    if (!make_code(&block->literals, lengths, literal_count)) return 0;
    return make_code(&block->distances, lengths + literal_count, distance_count);
}

static int read_entries(BitReader *reader, DeflateBlock *block) {
    block->literal_count = 257 + (int)isth_read_bits(reader, 5);
    block->distance_count = 1 + (int)isth_read_bits(reader, 5);
    block->ordered = 4 + (int)isth_read_bits(reader, 4);
    for (int i = 0; i < block->ordered; i++) block->ordered_lengths[i] = (uint8_t)isth_read_bits(reader, 3);
    HuffmanCode code;
    if (!make_entry_code(&code, block)) return 0;
    block->entry_count = block->length_count = 0;
    while (block->length_count < block->literal_count + block->distance_count) {
        const int symbol = read_symbol(reader, &code);
        const uint32_t extra = isth_read_bits(reader, entry_extra_bits(symbol));
        if (!isth_add_length_entry(block, (LengthEntry){(uint8_t)symbol, (uint8_t)extra})) return 0;
    }
    return 1;
}

static int write_entries(BitWriter *writer, const DeflateBlock *block) {
    isth_write_bits(writer, (uint32_t)block->literal_count - 257, 5);
    isth_write_bits(writer, (uint32_t)block->distance_count - 1, 5);
    isth_write_bits(writer, (uint32_t)block->ordered - 4, 4);
    for (int i = 0; i < block->ordered; i++) isth_write_bits(writer, block->ordered_lengths[i], 3);
    HuffmanCode code;
    if (!make_entry_code(&code, block)) return 0;
    for (const LengthEntry *entry = block->entries; entry < block->entries + block->entry_count; entry++) {
        write_symbol(writer, &code, entry->symbol);
        isth_write_bits(writer, entry->extra, entry_extra_bits(entry->symbol));
    }
    return 1;
}

void isth_read_block_header(BitReader *reader, DeflateBlock *block) {
    block->is_last = (int)isth_read_bits(reader, 1);
    block->type = (int)isth_read_bits(reader, 2);
    int is_valid = block->type <= DYNAMIC_BLOCK;
    if (block->type == STORED_BLOCK) {
        block->padding = (int)isth_read_bits(reader, (int)((8 - reader->position % 8) % 8));
        block->stored_size = (int)isth_read_bits(reader, 16);
        is_valid = (int)isth_read_bits(reader, 16) == 0xFFFF - block->stored_size;
    }
    if (block->type == DYNAMIC_BLOCK) is_valid = read_entries(reader, block);
    if (is_valid && block->type != STORED_BLOCK) is_valid = make_block_codes(block);
    if (!is_valid) reader->has_failed = 1;
}

void isth_write_block_header(BitWriter *writer, DeflateBlock *block) {
    isth_write_bits(writer, (uint32_t)block->is_last, 1);
    isth_write_bits(writer, (uint32_t)block->type, 2);
    if (block->type == STORED_BLOCK) {
        const int padding_bits = (8 - writer->pending_bits) % 8;
        if (block->padding >> padding_bits) writer->has_failed = 1;
        isth_write_bits(writer, (uint32_t)block->padding, padding_bits);
        isth_write_bits(writer, (uint32_t)block->stored_size, 16);
        isth_write_bits(writer, ~(uint32_t)block->stored_size, 16);
        return;
    }
    if (block->type == DYNAMIC_BLOCK && !write_entries(writer, block)) writer->has_failed = 1;
    if (!make_block_codes(block)) writer->has_failed = 1;
}

/* ---- Tokens ---- */

/* Lengths and distances both go as a symbol and extra bits: a symbol stands for the value's leading one and
 * the next `kept` bits. */
enum { LENGTH_KEPT = 2, DISTANCE_KEPT = 1 };

typedef struct {
    int symbol, extra_bits;
} Spelling;

static Spelling spell(int value, int kept) {
    const int extra_bits = larger(bit_length(value) - 1 - kept, 0);
    return (Spelling){(extra_bits << kept) + (value >> extra_bits), extra_bits};
}

static int extra_bits_of(int symbol, int kept) { return larger((symbol >> kept) - 1, 0); }

static int least_spelled(int symbol, int kept) {
    const int extra_bits = extra_bits_of(symbol, kept);
    return (symbol - (extra_bits << kept)) << extra_bits;
}

static int read_spelled(BitReader *reader, int symbol, int kept) {
    return least_spelled(symbol, kept) + (int)isth_read_bits(reader, extra_bits_of(symbol, kept));
}

static Spelling spell_length(int length, int is_padded) {
    if (length == LONGEST_MATCH && !is_padded) return (Spelling){LONGEST_MATCH_SYMBOL, 0};
    Spelling spelling = spell(length - SHORTEST_MATCH, LENGTH_KEPT);
    spelling.symbol += FIRST_LENGTH_SYMBOL;
    return spelling;
}

Token isth_read_token(BitReader *reader, const DeflateBlock *block) {
    const int symbol = read_symbol(reader, &block->literals);
    if (symbol > LONGEST_MATCH_SYMBOL) reader->has_failed = 1;
    if (reader->has_failed || symbol == END_OF_BLOCK) return (Token){0};
    if (symbol < END_OF_BLOCK) return (Token){.length = 1, .literal = (uint8_t)symbol};
    Token token = {.length = LONGEST_MATCH};
    if (symbol < LONGEST_MATCH_SYMBOL) {
        token.length = SHORTEST_MATCH + read_spelled(reader, symbol - FIRST_LENGTH_SYMBOL, LENGTH_KEPT);
        token.is_padded = token.length == LONGEST_MATCH;
    }
    const int distance_symbol = read_symbol(reader, &block->distances);
    if (distance_symbol >= USED_DISTANCE_SYMBOLS) reader->has_failed = 1;
    token.distance = 1 + read_spelled(reader, distance_symbol, DISTANCE_KEPT);
    return reader->has_failed ? (Token){0} : token;
}

void isth_write_token(BitWriter *writer, const DeflateBlock *block, Token token) {
    if (!token.distance) {
        write_symbol(writer, &block->literals, token.length ? token.literal : END_OF_BLOCK);
        return;
    }
    const Spelling length = spell_length(token.length, token.is_padded);
    write_symbol(writer, &block->literals, length.symbol);
    isth_write_bits(writer, (uint32_t)(token.length - SHORTEST_MATCH), length.extra_bits);
    const Spelling distance = spell(token.distance - 1, DISTANCE_KEPT);
    write_symbol(writer, &block->distances, distance.symbol);
    isth_write_bits(writer, (uint32_t)token.distance - 1, distance.extra_bits);
}

static int spelled_bits(const HuffmanCode *code, Spelling spelling) {
    const int bits = code->lengths[spelling.symbol];
    return (bits ? bits : LONGEST_CODE + 1) + spelling.extra_bits;
}

int isth_match_bits(const DeflateBlock *block, int length, int distance) {
    return spelled_bits(&block->literals, spell_length(length, 0)) +
           spelled_bits(&block->distances, spell(distance - 1, DISTANCE_KEPT));
}

MatchBounds isth_match_bounds(const DeflateBlock *block) {
    int shortest = SHORTEST_MATCH, symbols = USED_DISTANCE_SYMBOLS;
    while (shortest <= LONGEST_MATCH && !block->literals.lengths[spell_length(shortest, 0).symbol])
        shortest++;
    while (symbols && !block->distances.lengths[symbols - 1]) symbols--;
    return (MatchBounds){shortest, shortest > LONGEST_MATCH ? 0 : least_spelled(symbols, DISTANCE_KEPT)};
}

int isth_unpack_deflate(BitReader *reader, uint8_t *text, size_t *size) {
    const size_t capacity = *size;
    size_t at = 0;
    DeflateBlock block;
    do {
        isth_read_block_header(reader, &block);
        if (reader->has_failed) return 0;
        if (block.type == STORED_BLOCK) {
            if ((size_t)block.stored_size > capacity - at) return 0;
            for (int i = 0; i < block.stored_size; i++) text[at++] = (uint8_t)isth_read_bits(reader, 8);
            continue;
        }
        for (Token token = isth_read_token(reader, &block); token.length;
             token = isth_read_token(reader, &block)) {
            const size_t length = (size_t)token.length, distance = (size_t)token.distance;
            if (length > capacity - at || distance > at) return 0;
            for (const size_t end = at + length; at < end; at++)
                text[at] = distance ? text[at - distance] : token.literal;
        }
    } while (!block.is_last);
    *size = at;
    return !reader->has_failed;
}
