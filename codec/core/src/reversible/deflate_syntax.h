/* The bits of a DEFLATE stream (RFC 1951), read and written with nothing lost: every freedom that the
 * writer had is a field here. */
#ifndef ISTHMUS_DEFLATE_SYNTAX_H
#define ISTHMUS_DEFLATE_SYNTAX_H

#include "base/bytes.h"

enum { SHORTEST_MATCH = 3, LONGEST_MATCH = 258, FARTHEST_MATCH = 32768 };
enum { STORED_BLOCK, FIXED_BLOCK, DYNAMIC_BLOCK };
enum { LITERAL_SYMBOLS = 288, DISTANCE_SYMBOLS = 32, LENGTH_SYMBOLS = 19, LONGEST_CODE = 15 };
enum { END_OF_BLOCK = 256, FIRST_RUN_SYMBOL = 16 };

/* Past the end it gives zeros, and has failed. */
typedef struct {
    Bytes bytes;
    uint64_t position; /* in bits */
    int has_failed;
} BitReader;

/* Past the end it writes nothing, and has failed. */
typedef struct {
    uint8_t *data;
    size_t size, capacity;
    uint32_t pending;
    int pending_bits, has_failed;
} BitWriter;

typedef struct {
    uint8_t lengths[LITERAL_SYMBOLS];
    uint16_t words[LITERAL_SYMBOLS];  /* for each symbol, with its first bit lowest */
    uint16_t sorted[LITERAL_SYMBOLS]; /* the symbols, in the order of their words */
    uint16_t counts[LONGEST_CODE + 1];
} HuffmanCode;

/* One symbol of a dynamic block's header: a code length, or a run of them. */
typedef struct {
    uint8_t symbol, extra;
} LengthEntry;

typedef struct {
    int is_last, type;
    int padding, stored_size;                   /* of a stored block */
    int literal_count, distance_count, ordered; /* HLIT + 257, HDIST + 1 and HCLEN + 4 */
    uint8_t ordered_lengths[LENGTH_SYMBOLS];    /* as the header lists them */
    LengthEntry entries[LITERAL_SYMBOLS + DISTANCE_SYMBOLS];
    uint8_t lengths[LITERAL_SYMBOLS + DISTANCE_SYMBOLS]; /* what the entries spell */
    int entry_count, length_count;
    HuffmanCode literals, distances;
} DeflateBlock;

typedef struct {
    int length;    /* 1 for a literal, and 0 for the end of the block */
    int distance;  /* 0 unless it is a match */
    int is_padded; /* a length of 258 is written as 227 + 31, and not by its own symbol */
    uint8_t literal;
} Token;

uint32_t isth_read_bits(BitReader *reader, int count);
void isth_write_bits(BitWriter *writer, uint32_t value, int count);

/* Adds to a dynamic block's entries. 0 if the entry is not valid there. */
int isth_add_length_entry(DeflateBlock *block, LengthEntry entry);
/* Each also makes the block's codes. */
void isth_read_block_header(BitReader *reader, DeflateBlock *block);
void isth_write_block_header(BitWriter *writer, DeflateBlock *block);

Token isth_read_token(BitReader *reader, const DeflateBlock *block);
void isth_write_token(BitWriter *writer, const DeflateBlock *block, Token token);
/* What a match would take. A symbol with no word counts as one longer than any. */
int isth_match_bits(const DeflateBlock *block, int length, int distance);

/* The matches that a block's codes have words for lie within these bounds. `farthest` is 0 if there are none.
 */
typedef struct {
    int shortest, farthest;
} MatchBounds;

MatchBounds isth_match_bounds(const DeflateBlock *block);

/* Unpacks one stream into `*size` bytes at most, and sets how many. 0 if it is not valid, or is longer. */
int isth_unpack_deflate(BitReader *reader, uint8_t *text, size_t *size);

#endif
