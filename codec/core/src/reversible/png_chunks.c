#include "reversible/png_chunks.h"

#include <string.h>

#include "base/checksums.h"
#include "reversible/packed_samples.h"

/* A chunk is its length, its name, its body and a CRC-32. An animation's frames number theirs in the body. */
enum { WORD = 4, NAME_AT = WORD, BODY_AT = 2 * WORD, FRAMING = 3 * WORD };

static uint32_t word_at(const uint8_t *bytes) { return (uint32_t)load_packed(bytes, 0, 32, 1); }

static void set_word(uint8_t *bytes, size_t value) { store_packed(bytes, 0, 32, 1, value); }

static size_t number_size(Bytes chunks) {
    return chunks.size >= FRAMING && !memcmp(chunks.data + NAME_AT, "fdAT", WORD) ? WORD : 0;
}

int isth_join_png_chunks(Writer *stream, Bytes chunks) {
    const size_t skipped = number_size(chunks);
    isth_reserve(stream, chunks.size);
    for (size_t at = 0; at < chunks.size;) {
        if (chunks.size - at < FRAMING) return 0;
        const size_t length = word_at(chunks.data + at);
        if (length < skipped || length > chunks.size - at - FRAMING) return 0;
        isth_write_bytes(stream, (Bytes){chunks.data + at + BODY_AT + skipped, length - skipped});
        at += FRAMING + length;
    }
    return !has_failed(stream->context);
}

/* How much of the stream a chunk has, when `left` bytes remain and the last chunk had `last`. */
static size_t code_share(Mixer *mixer, size_t left, size_t last, size_t share) {
    if (isth_code_field(mixer, FIELD_IS_THE_REST, left <= last, share == left)) return left;
    return (size_t)isth_code_field(mixer, FIELD_CHUNK_SIZE, (int)last, (int)share);
}

void isth_encode_png_chunks(Mixer *mixer, Bytes chunks, size_t left) {
    const size_t skipped = number_size(chunks);
    const uint32_t number = skipped ? word_at(chunks.data + BODY_AT) % (1u << (NUMBER_BITS - 1)) + 1 : 0;
    isth_code_field(mixer, FIELD_SEQUENCE, 0, (int)number);
    for (size_t at = 0, share = 0; at < chunks.size; at += FRAMING + skipped + share) {
        share = code_share(mixer, left, share, word_at(chunks.data + at) - skipped);
        left -= share;
    }
}

int isth_decode_png_chunks(Mixer *mixer, Bytes stream, uint8_t *chunks, size_t size) {
    size_t number = (size_t)isth_code_field(mixer, FIELD_SEQUENCE, 0, 0);
    const size_t skipped = number ? WORD : 0;
    for (size_t at = 0, share = 0; at < size; at += FRAMING + skipped + share) {
        share = code_share(mixer, stream.size, share, 0);
        if (share > stream.size || FRAMING + skipped + share > size - at) return 0;
        uint8_t *chunk = chunks + at;
        set_word(chunk, skipped + share);
        memcpy(chunk + NAME_AT, skipped ? "fdAT" : "IDAT", WORD);
        if (skipped) set_word(chunk + BODY_AT, number++ - 1);
        memcpy(chunk + BODY_AT + skipped, stream.data, share);
        const Bytes checked = {chunk + NAME_AT, WORD + skipped + share};
        set_word(chunk + NAME_AT + checked.size, isth_crc32(checked));
        stream = (Bytes){stream.data + share, stream.size - share};
    }
    return !stream.size;
}
