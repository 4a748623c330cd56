/* The .isth container: its one reader and its one writer. Sections are those of docs/format.md. */
#ifndef ISTHMUS_CONTAINER_H
#define ISTHMUS_CONTAINER_H

#include "base/bytes.h"
#include "base/picture.h"

enum { SEGMENTS = ISTHMUS_SCALES, ID_BYTES = 6 };

/* Section 4. A reader must know every kind from CRITICAL up, and skips any other that it does not. */
typedef enum {
    CHUNK_ICC,
    CHUNK_EXIF,
    CHUNK_XMP,
    CHUNK_GAMMA,
    CHUNK_CHROMATICITY,
    CHUNK_DENSITY,
    CHUNK_ALPHA_PREVIEW,
    CHUNK_CICP,
    CHUNK_NOTES,
    CHUNK_DIGEST,
    CHUNK_ORIGIN,
    CHUNK_HIDDEN_COLOUR,
    CHUNK_FLAT_AREAS,
    CHUNK_TEXTURE,
    CHUNK_GAIN_MAP,
    FIRST_UNKNOWN_SKIPPABLE,
    CRITICAL = 16,
    CHUNK_ALPHA = CRITICAL,
    CHUNK_GRAPHICS_ALPHA,
    CHUNK_PALETTE,
    CHUNK_MAXIMUM,
    CHUNK_PIECES,
    CHUNK_OVERLAY,
    FIRST_UNKNOWN_CRITICAL,
    CONTINUATION = 31 /* not a chunk: the header lists more of them */
} ChunkKind;

enum { MAX_CHUNKS = CONTINUATION }; /* one of each kind */

/* Section 2. */
typedef struct {
    IsthmusCoding coding;
    int width, height, channels;
    int is_neutral; /* RGB with three equal channels, coded as one */
    int is_deep;    /* more than 8 bits */
    int is_linear;  /* deep, in the photo coding, which holds the samples' square roots */
    int parameter;  /* the step code, or the bound on the error */
    uint8_t model_id[ID_BYTES];
} Header;

/* In a header, the reversible coding stands for a file with no picture. One with a picture has that picture's
 * coding, and either has the pieces chunk. */
static inline int has_model(IsthmusCoding coding) {
    return coding != ISTHMUS_CODING_GRAPHICS && coding != ISTHMUS_CODING_REVERSIBLE;
}

typedef struct {
    int kind;
    int position; /* how many segments come before it */
    Bytes payload;
    int is_missing; /* it lies past the end of a partial file */
} Chunk;

typedef struct {
    Header header;
    Bytes segments[SEGMENTS];
    Chunk chunks[MAX_CHUNKS];
    int chunk_count;
    /* The reader's findings. */
    int segment_count; /* fewer than SEGMENTS in a partial file */
    uint64_t header_size, size, segment_ends[SEGMENTS], last_part_start;
} Container;

/* Reads and verifies the header alone. Parts get their sizes, and no data. */
int isth_read_header(const Context *context, Bytes file, Container *container);
/* Verifies a file and splits it up, with no copy. A partial one may stop anywhere (section 8). */
int isth_read_container(const Context *context, Bytes file, int is_partial, Container *container);
int isth_write_container(Writer *writer, const Container *container);
/* The same, for a file whose last part is a chunk that has `more` bytes still to come. The caller writes
 * those, and then the CRC-32. */
int isth_write_open_container(Writer *writer, const Container *container, uint64_t more);

/* Whether the header lists this kind; and its chunk, if it does and the file reaches it. */
int isth_lists_chunk(const Container *container, ChunkKind kind);
const Chunk *isth_find_chunk(const Container *container, ChunkKind kind);

/* It replaces any chunk of the same kind, so there is always room. */
static inline void add_chunk(Container *container, ChunkKind kind, int position, Bytes payload) {
    int index = 0;
    while (index < container->chunk_count && container->chunks[index].kind != (int)kind) index++;
    container->chunks[index] = (Chunk){(int)kind, position, payload, 0};
    container->chunk_count = larger(container->chunk_count, index + 1);
}

int isth_check_size(const Context *context, uint64_t width, uint64_t height, uint64_t max_pixels);
void isth_id_as_text(char text[ISTHMUS_ID_SIZE], const uint8_t id[ID_BYTES]);

#endif
