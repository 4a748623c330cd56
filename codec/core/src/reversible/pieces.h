/* The pieces of an original, each as a record that gives its bytes back (docs/reversible-coding.md,
 * section 2). */
#ifndef ISTHMUS_PIECES_H
#define ISTHMUS_PIECES_H

#include "reversible/nested.h"

enum { RECORD_CHECK_BYTES = 2 };

/* What the pieces of one file share. */
typedef struct {
    Models models;
    IsthmusMetadata metadata;
    Bytes shown; /* a file, or the start of one, with the picture that the reversible file shows; or empty */
} Shared;

/* A record, past the fields that every kind has. Its output goes to `size` bytes that the caller provides. */
typedef struct {
    Reader body;
    size_t size;
} Record;

/* One kind of record. Each function gives 0, perhaps with nothing reported, for what does not fit the kind.
 */
typedef struct {
    /* Appends the body. If the piece's picture is the one to show, its file goes to `shown`. */
    int (*pack)(Writer *body, Writer *shown, Shared *shared, const IsthmusPiece *piece);
    /* For packing, and then for restoring the result. */
    uint64_t (*packing_memory)(const Context *context, Shared *shared, const IsthmusPiece *piece);
    int (*restore)(const Context *context, Shared *shared, Record *record, uint8_t *output);
    /* Besides the output. */
    uint64_t (*restoring_memory)(const Context *context, const Shared *shared, Record *record);
} PieceCoding;

extern const PieceCoding isth_plain_bytes, isth_embedded_jpeg, isth_raw_samples, isth_png_piece,
    isth_metadata_copy;

/* Appends records that are known to give the piece's bytes: plain ones, if it is not what it claims to be or
 * they are smaller. `shown` is empty, and is written if the piece gives the file its picture. */
int isth_pack_piece(Writer *records, Writer *shown, Shared *shared, const IsthmusPiece *piece);
uint64_t isth_packing_memory(const Context *context, Shared *shared, const IsthmusPiece *piece);

/* `record` is what follows a record's length. The first gives the size of its piece, or 0 if it fails. */
size_t isth_piece_size(const Context *context, Bytes record);
int isth_restore_piece(const Context *context, Shared *shared, Bytes record, uint8_t *output);
uint64_t isth_piece_memory(const Context *context, const Shared *shared, Bytes record);

/* The same for all of a pieces chunk. The memory includes the original, which is in the context's pool. */
int isth_restore_pieces(const Context *context, Shared *shared, Bytes chunk, Bytes *original);
uint64_t isth_pieces_memory(const Context *context, const Shared *shared, Bytes chunk);

#endif
