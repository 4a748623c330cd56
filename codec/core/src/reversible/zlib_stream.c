#include "reversible/zlib_stream.h"

#include <string.h>

#include "reversible/tokens.h"

enum { HEADER_BYTES = 2, ADLER_BYTES = 4, TOKENS_BETWEEN_POLLS = 1 << 12 };

/* The encoder has the reader, and the decoder the writer. */
typedef struct {
    const Context *context;
    Mixer *mixer;
    Bytes text;
    BitReader *reader;
    BitWriter *writer;
    TokenModel *tokens;
    DeflateBlock block;
    DeflateBlock earlier; /* the last dynamic block, or zeros */
} Passage;

uint64_t isth_zlib_memory(void) {
    return sizeof(Mixer) + (sizeof(uint32_t) << COUNTER_BITS) + sizeof(TokenModel) + sizeof(Chains);
}

static int has_header(Bytes stream) {
    return stream.size >= HEADER_BYTES && stream.data[0] % 16 == 8 &&
           (stream.data[0] << 8 | stream.data[1]) % 31 == 0;
}

static void adler_of(Bytes text, uint8_t check[ADLER_BYTES]) {
    enum { MODULUS = 65521, STRETCH = 5552 /* the most bytes whose sums fit 32 bits */ };
    uint32_t low = 1, high = 0;
    for (size_t start = 0; start < text.size; start += STRETCH) {
        const size_t end = text.size - start < STRETCH ? text.size : start + STRETCH;
        for (size_t i = start; i < end; i++) {
            low += text.data[i];
            high += low;
        }
        low %= MODULUS;
        high %= MODULUS;
    }
    for (int i = 0; i < ADLER_BYTES; i++) check[i] = (uint8_t)((high << 16 | low) >> (24 - 8 * i));
}

int isth_unpack_zlib(Bytes stream, uint8_t *text, size_t *size) {
    BitReader reader = {.bytes = stream, .position = has_header(stream) ? 8 * HEADER_BYTES : 0};
    return isth_unpack_deflate(&reader, text, size);
}

/* Carries a field of the stream across. 0 if it does not fit its bits. */
static int pass_bits(Passage *passage, Field field, int context, int count) {
    int value = passage->reader ? (int)isth_read_bits(passage->reader, count) : 0;
    value = isth_code_field(passage->mixer, field, context, value);
    if (passage->writer) isth_write_bits(passage->writer, (uint32_t)value, count);
    return !(value >> count);
}

/* The length that the earlier block gave to the symbol at this index of the present block's list. */
static int earlier_length(const Passage *passage, int index) {
    const int distance_symbol = index - passage->block.literal_count;
    return distance_symbol < 0 ? passage->earlier.literals.lengths[index]
                               : passage->earlier.distances.lengths[distance_symbol];
}

static int code_entry(Passage *passage, LengthEntry entry) {
    DeflateBlock *block = &passage->block;
    const int index = block->length_count, count = block->entry_count;
    const int last = index ? block->lengths[index - 1] : 0,
              before_last = index > 1 ? block->lengths[index - 2] : 0;
    const int last_symbol = count ? block->entries[count - 1].symbol : 0;
    const int earlier = earlier_length(passage, index), next_earlier = earlier_length(passage, index + 1);
    const int mirrored =
        index > 128 && index < 256 ? block->lengths[256 - index] : 0; /* -x is as likely as x */
    const int region = index < 256 ? index / 32 : 8 + (index >= block->literal_count);
    const Question question = {
        .topic = ASK_LENGTH_ENTRY,
        .set = region,
        .contexts = {0, (uint32_t)last, (uint32_t)earlier, (uint32_t)mirrored, (uint32_t)region,
                     pair(last, earlier), pair(last, last_symbol), pair(last, before_last),
                     pair(last, mirrored), pair(earlier, next_earlier), pair(earlier, region),
                     pair(earlier, mirrored), triple(last, earlier, next_earlier), (uint32_t)index,
                     pair(index, last), pair(last, region)}};
    const int symbol = isth_code_number(passage->mixer, &question, entry.symbol);
    const int extra =
        symbol < FIRST_RUN_SYMBOL ? 0 : isth_code_field(passage->mixer, FIELD_RUN_EXTRA, symbol, entry.extra);
    if (symbol > UINT8_MAX || extra > UINT8_MAX) return 0;
    return isth_add_length_entry(block, (LengthEntry){(uint8_t)symbol, (uint8_t)extra});
}

static int code_entries(Passage *passage) {
    DeflateBlock *block = &passage->block;
    Mixer *mixer = passage->mixer;
    block->literal_count = 257 + isth_code_field(mixer, FIELD_LITERAL_COUNT, 0, block->literal_count - 257);
    block->distance_count = 1 + isth_code_field(mixer, FIELD_DISTANCE_COUNT, 0, block->distance_count - 1);
    block->ordered = 4 + isth_code_field(mixer, FIELD_ORDERED_COUNT, 0, block->ordered - 4);
    if (block->literal_count > LITERAL_SYMBOLS || block->distance_count > DISTANCE_SYMBOLS ||
        block->ordered > LENGTH_SYMBOLS)
        return 0;
    for (int i = 0; i < block->ordered; i++) {
        const int length = isth_code_field(mixer, FIELD_ORDERED_LENGTH, i, block->ordered_lengths[i]);
        if (length > 7) return 0;
        block->ordered_lengths[i] = (uint8_t)length;
    }
    /* The encoder spells its entries out again, so that both sides see the same contexts. */
    block->entry_count = block->length_count = 0;
    while (block->length_count < block->literal_count + block->distance_count)
        if (!code_entry(passage, block->entries[block->entry_count])) return 0;
    return 1;
}

static int code_header(Passage *passage) {
    DeflateBlock *block = &passage->block;
    Mixer *mixer = passage->mixer;
    const int last_type = block->type;
    if (passage->reader) isth_read_block_header(passage->reader, block);
    block->is_last = isth_code_field(mixer, FIELD_IS_LAST, 0, block->is_last);
    block->type = isth_code_field(mixer, FIELD_BLOCK_TYPE, last_type, block->type);
    if (block->is_last > 1 || block->type > DYNAMIC_BLOCK) return 0;
    if (block->type == STORED_BLOCK) {
        block->padding = isth_code_field(mixer, FIELD_PADDING, 0, block->padding);
        block->stored_size = isth_code_field(mixer, FIELD_STORED_SIZE, 0, block->stored_size);
        if (block->stored_size > UINT16_MAX) return 0;
    }
    if (block->type == DYNAMIC_BLOCK && !code_entries(passage)) return 0;
    if (passage->writer) isth_write_block_header(passage->writer, block);
    if (block->type == DYNAMIC_BLOCK) passage->earlier = *block;
    return 1;
}

static int pass_stored_bytes(Passage *passage) {
    const uint32_t start = passage->tokens->place, size = (uint32_t)passage->block.stored_size;
    if (size > passage->text.size - start) return 0;
    if (passage->reader) passage->reader->position += 8 * size;
    for (uint32_t i = 0; passage->writer && i < size; i++)
        isth_write_bits(passage->writer, passage->text.data[start + i], 8);
    passage->tokens->place += size;
    return 1;
}

/* How many tokens the block has, or -1 if it runs to the end of the text. */
static int count_tokens(const Passage *passage) {
    BitReader reader = *passage->reader;
    size_t end = passage->tokens->place;
    for (int count = 0;; count++) {
        const Token token = isth_read_token(&reader, &passage->block);
        if (!token.length) return end == passage->text.size ? -1 : count;
        end += (size_t)token.length;
    }
}

static int code_tokens(Passage *passage) {
    const DeflateBlock *block = &passage->block;
    TokenModel *model = passage->tokens;
    isth_start_tokens(model, block);
    int count = passage->reader ? count_tokens(passage) : 0;
    const int is_to_the_end = isth_code_field(passage->mixer, FIELD_IS_TO_THE_END, block->is_last, count < 0);
    if (!is_to_the_end) count = isth_code_field(passage->mixer, FIELD_TOKEN_COUNT, 0, count);
    for (int i = 0; is_to_the_end ? model->place < passage->text.size : i < count; i++) {
        if (model->place == passage->text.size) return 0;
        if (i % TOKENS_BETWEEN_POLLS == 0 && !isth_may_go_on(passage->context)) return 0;
        Token token = passage->reader ? isth_read_token(passage->reader, block) : (Token){0};
        token = isth_code_token(model, block, token);
        if (!token.length) return 0;
        if (!passage->writer) continue;
        isth_write_token(passage->writer, block, token);
        if (passage->writer->has_failed) return 0;
    }
    if (passage->reader) return !isth_read_token(passage->reader, block).length;
    isth_write_token(passage->writer, block, (Token){0});
    return 1;
}

static int code_blocks(Passage *passage) {
    do {
        if (!isth_may_go_on(passage->context) || !code_header(passage)) return 0;
        if (passage->writer && passage->writer->has_failed) return 0;
        if (!(passage->block.type == STORED_BLOCK ? pass_stored_bytes(passage) : code_tokens(passage)))
            return 0;
    } while (!passage->block.is_last);
    const int used_bits =
        passage->reader ? (int)(passage->reader->position % 8) : passage->writer->pending_bits;
    return passage->tokens->place == passage->text.size &&
           pass_bits(passage, FIELD_PADDING, 1, (8 - used_bits) % 8);
}

static int code_stream(Passage *passage, int has_zlib_header) {
    passage->tokens = isth_open_token_model(passage->context, passage->mixer, passage->text);
    if (!passage->tokens) return 0;
    if (isth_code_field(passage->mixer, FIELD_HAS_HEADER, 0, has_zlib_header))
        for (int i = 1; i <= HEADER_BYTES; i++)
            if (!pass_bits(passage, FIELD_BYTE, i, 8)) return 0;
    return code_blocks(passage);
}

int isth_encode_zlib(const Context *context, Mixer *mixer, Bytes text, Bytes stream) {
    BitReader reader = {.bytes = stream};
    Passage passage = {.context = context, .mixer = mixer, .text = text, .reader = &reader};
    if (!code_stream(&passage, has_header(stream)) || reader.has_failed) return 0;
    uint8_t check[ADLER_BYTES];
    adler_of(text, check);
    size_t end = (size_t)(reader.position / 8);
    const int has_adler = stream.size - end >= ADLER_BYTES && !memcmp(stream.data + end, check, ADLER_BYTES);
    if (isth_code_field(mixer, FIELD_HAS_ADLER, 0, has_adler)) end += ADLER_BYTES;
    const Bytes trailer = {stream.data + end, stream.size - end};
    return isth_code_odd_bytes(mixer, FIELD_TRAILER, trailer, NULL, MAX_ODD_BYTES) >= 0;
}

int isth_decode_zlib(const Context *context, Mixer *mixer, Bytes text, uint8_t *stream, size_t *size) {
    BitWriter writer = {.data = stream, .capacity = *size};
    Passage passage = {.context = context, .mixer = mixer, .text = text, .writer = &writer};
    if (!code_stream(&passage, 0)) return 0;
    if (isth_code_field(mixer, FIELD_HAS_ADLER, 0, 0)) {
        uint8_t check[ADLER_BYTES];
        adler_of(text, check);
        for (int i = 0; i < ADLER_BYTES; i++) isth_write_bits(&writer, check[i], 8);
    }
    const size_t room = writer.capacity - writer.size;
    const int trailer = isth_code_odd_bytes(mixer, FIELD_TRAILER, (Bytes){0}, stream + writer.size,
                                            room < MAX_ODD_BYTES ? room : MAX_ODD_BYTES);
    *size = writer.size + (size_t)trailer;
    return trailer >= 0 && !writer.has_failed;
}
