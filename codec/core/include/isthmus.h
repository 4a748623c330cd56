/* libisthmus: reads and writes .isth files. This header is the library's reference.
 *
 * The library keeps no global state, prints nothing and never exits. A call that can fail returns a status
 * and, if `error` is not NULL, describes the failure there. Wherever settings are taken, NULL means the
 * defaults. A model may be shared by any number of threads; a decoder or encoder serves one at a time.
 * Results depend on neither the processor nor the number of threads.
 *
 * A struct that ends in `reserved` may gain fields there in a later version, without changing its size. Start
 * each from its isthmus_default_ function if it has one, and otherwise from zeros. */
#ifndef ISTHMUS_H
#define ISTHMUS_H

#include <stddef.h>
#include <stdint.h>

#if defined(ISTHMUS_BUILDING_SHARED) && defined(_WIN32)
#define ISTHMUS_API __declspec(dllexport)
#elif defined(ISTHMUS_BUILDING_SHARED)
#define ISTHMUS_API __attribute__((visibility("default")))
#else
#define ISTHMUS_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Of this header. The library that is running may be newer: isthmus_version names it, as in "0.1.0". */
#define ISTHMUS_VERSION "0.1.0"
ISTHMUS_API const char *isthmus_version(void);

enum {
    ISTHMUS_FORMAT_VERSION = 1,
    ISTHMUS_MAX_HEADER_BYTES = 256,
    ISTHMUS_MAX_SIDE = 1 << 18,
    ISTHMUS_DEFAULT_MAX_PIXELS = 200000000,
    ISTHMUS_MAX_METADATA_BYTES = 4 << 20, /* of each block, unpacked */
    ISTHMUS_MAX_MODEL_BYTES = 64 << 20,
    ISTHMUS_MAX_JPEG_BYTES = 1 << 30,
    ISTHMUS_MAX_PIECE_BYTES = 1 << 30, /* of a reversible file's original; a larger piece is not modelled */
    ISTHMUS_MAX_STEP = 2559,
    ISTHMUS_MAX_ERROR = 4095,
    ISTHMUS_SCALES = 6,  /* 1, 2, 4, 8, 16 and 32 */
    ISTHMUS_ID_SIZE = 13 /* a model's id: 12 hex digits and a zero */
};

#define ISTHMUS_MAX_ORIGINAL_BYTES UINT64_C(32000000000) /* of a reversible file */

typedef enum {
    ISTHMUS_OK,
    ISTHMUS_UNSUPPORTED, /* not an Isthmus file, or one that needs a newer library */
    ISTHMUS_DAMAGED,     /* cut short or corrupt */
    ISTHMUS_OVER_LIMIT,
    ISTHMUS_BAD_ARGUMENT,
    ISTHMUS_BAD_MODEL, /* unusable, absent, or not the one that the file needs */
    ISTHMUS_OUT_OF_MEMORY,
    ISTHMUS_CANCELLED
} IsthmusStatus;

typedef struct {
    IsthmusStatus status;
    char message[256]; /* one line of ASCII, fit to show to a user */
} IsthmusError;

typedef struct {
    const uint8_t *data;
    size_t size;
} IsthmusBytes;

/* ---- Settings: what the host lends. With threads > 1, any of its functions may be called from several
 * threads at once. ---- */

typedef struct {
    void *(*allocate)(void *user, size_t size); /* aligned as malloc's result; NULL to refuse */
    void (*release)(void *user, void *memory);
    void *user;
} IsthmusAllocator;

typedef struct {
    const char *name; /* such as "perceptual-1" */
    IsthmusBytes file;
} IsthmusModelFile;

typedef struct {
    uint64_t max_pixels; /* a larger picture is refused before anything is allocated for it */
    int threads;         /* 1 by default */
    const char *kernels; /* a name from isthmus_kernel_set, or NULL for the quickest */
    IsthmusAllocator allocator;

    void *user; /* passed to the functions below */
    /* Calls task(argument, i) once for each i below `count`, on up to `threads` threads, and returns when all
     * have. Tasks never wait for one another. The default starts threads for each call. */
    void (*parallel_for)(void *user, int threads, int count, void (*task)(void *argument, int index),
                         void *argument);
    /* NULL, or asked about once a row: return your cancel flag, and the call ends as ISTHMUS_CANCELLED. */
    int (*is_cancelled)(void *user);
    /* Raw DEFLATE; zlib's by default. `inflate` returns 1 if the whole stream gives exactly `size` bytes.
     * `deflate` returns the stream's size, or 0 on failure; `runs_only` is zlib's Z_RLE. */
    int (*inflate)(void *user, IsthmusBytes stream, uint8_t *output, size_t size);
    size_t (*deflate)(void *user, IsthmusBytes input, int level, int runs_only, uint8_t *output,
                      size_t capacity);

    /* Searched whenever no model is given; the built-in ones by default. Each tune's default comes last. */
    const IsthmusModelFile *models;
    int model_count;
    void *unused; /* for programs that list the fields in order, and end with a NULL here */

    int texture; /* 1 by default. With 0, a lossy photograph is coded or decoded with no synthetic texture. */
    /* The most bytes that a decoder, an encoder or any other call may hold; 0, the default, for no limit.
     * See "Memory", below. */
    uint64_t max_memory;

    uint64_t reserved[14];
} IsthmusSettings;

ISTHMUS_API void isthmus_default_settings(IsthmusSettings *settings);

/* The kernel sets that this processor runs, "scalar" first and the quickest last. NULL past the end. */
ISTHMUS_API const char *isthmus_kernel_set(int index);

/* The checks that the library makes of sizes, for a caller who can make them before it has a picture. `name`
 * is what the message calls the block, such as "EXIF". */
ISTHMUS_API IsthmusStatus isthmus_check_size(uint64_t width, uint64_t height, const IsthmusSettings *settings,
                                             IsthmusError *error);
ISTHMUS_API IsthmusStatus isthmus_check_metadata_size(const char *name, uint64_t size, IsthmusError *error);

/* ---- Models ---- */

typedef struct IsthmusModel IsthmusModel;

/* Checks a model file and prepares it. The bytes are not needed afterwards. */
ISTHMUS_API IsthmusStatus isthmus_model_open(IsthmusModel **model, const void *data, size_t size,
                                             const IsthmusSettings *settings, IsthmusError *error);
/* Opens one of the settings' models by its name, its id or its tune. Opening takes some milliseconds, so a
 * program that codes many pictures should keep the model. */
ISTHMUS_API IsthmusStatus isthmus_model_find(IsthmusModel **model, const char *key,
                                             const IsthmusSettings *settings, IsthmusError *error);
/* Which of the settings' models is a tune's default; -1 if none is. Only their names are looked at. */
ISTHMUS_API int isthmus_model_default(const char *tune, const IsthmusSettings *settings);
/* Fails unless `model` has this id. The message gives the names that the settings have for the two. */
ISTHMUS_API IsthmusStatus isthmus_model_check(const IsthmusModel *model, const char *id,
                                              const IsthmusSettings *settings, IsthmusError *error);
/* The id that a model file claims, with no check of its weights. */
ISTHMUS_API IsthmusStatus isthmus_model_read_id(char id[ISTHMUS_ID_SIZE], const void *data, size_t size,
                                                const IsthmusSettings *settings, IsthmusError *error);
ISTHMUS_API const char *isthmus_model_id(const IsthmusModel *model);
/* "perceptual", "psnr", "lossless" or "jpeg". */
ISTHMUS_API const char *isthmus_model_tune(const IsthmusModel *model);
/* The step code that a lossy model gives a quality from 0 to 100; -1 for any other model or quality. */
ISTHMUS_API int isthmus_model_step(const IsthmusModel *model, double quality);
ISTHMUS_API void isthmus_model_close(IsthmusModel *model); /* this and the others like it accept NULL */

/* ---- Pictures and what is kept beside them ---- */

typedef struct {
    void *samples; /* interleaved, with straight alpha last: uint8_t if `maximum` is 255, else uint16_t */
    int width, height;
    int channels;     /* 1 grey, 2 grey and alpha, 3 RGB, 4 RGBA */
    int maximum;      /* white, and opaque: 255 to 65535 */
    ptrdiff_t stride; /* bytes from a row to the next */
} IsthmusPicture;

/* Whether a picture of 3 or 4 channels has equal red, green and blue throughout. It is then coded as grey. */
ISTHMUS_API int isthmus_is_neutral(const IsthmusPicture *picture);

typedef struct {
    IsthmusBytes name, value;
} IsthmusNote;

/* A field that is empty or all zero is absent. */
typedef struct {
    IsthmusBytes icc_profile, exif, xmp; /* EXIF starts at its TIFF header */
    const IsthmusNote *notes;            /* IPTC, comments and the like */
    size_t note_count;
    IsthmusBytes digest;      /* of the file that this one was made from */
    IsthmusBytes origin;      /* that file's format, such as "PNG", if the samples are exactly its own */
    uint32_t gamma;           /* as PNG's gAMA */
    uint32_t chromaticity[8]; /* as PNG's cHRM */
    uint32_t cicp[4];         /* as PNG's cICP */
    uint32_t density[2];      /* across and down, in hundredths of a pixel an inch */
    /* An HDR gain map: a whole .isth file, for a decoder of its own. Its note "iso21496-1" has the
     * parameters. */
    IsthmusBytes gain_map;
    uint64_t reserved[14];
} IsthmusMetadata;

/* Empties the fields that isthmus_strip removes from a file. */
ISTHMUS_API void isthmus_strip_metadata(IsthmusMetadata *metadata);

/* ---- Decoding ---- */

typedef enum {
    ISTHMUS_CODING_PHOTO,     /* lossy, coarse to fine */
    ISTHMUS_CODING_LOSSLESS,  /* photographs, exact or within a bound */
    ISTHMUS_CODING_GRAPHICS,  /* exact or within a bound */
    ISTHMUS_CODING_JPEG,      /* a JPEG file */
    ISTHMUS_CODING_REVERSIBLE /* any file; it decodes as an exact picture does, if it has one */
} IsthmusCoding;

typedef struct {
    IsthmusCoding coding;
    int width, height, channels, maximum; /* as in IsthmusPicture */
    int max_error;                        /* no sample is further off than this; -1 if nothing is promised */
    int has_palette;
    int is_original;                /* isthmus_restore gives the very file that was stored */
    char model_id[ISTHMUS_ID_SIZE]; /* empty if the file needs no model */
    uint64_t size;                  /* of the whole file */
    /* How much of the file gives the picture at scale 1 << i. */
    uint64_t prefix_sizes[ISTHMUS_SCALES];

    /* The rest is known only from isthmus_decoder_open; isthmus_read_header leaves it zero, and `maximum` at
     * 255 or 65535. */
    uint64_t icc_size, exif_size, xmp_size; /* unpacked */
    IsthmusBytes palette;                   /* RGBA entries */
    int finest_scale;                       /* 1, unless the file is partial; 0 if it gives no picture yet */
    int finest_alpha_scale;                 /* likewise, for its alpha; 0 if it has none */
    char missing[160]; /* what metadata a partial file stops before, as in "EXIF and XMP" */

    /* Known from the header too. It is 0 only for a reversible file with nothing to show, whose sides are 1.
     */
    int has_picture;
    int reserved_int;
    uint64_t gain_map_size; /* known only from isthmus_decoder_open */
    uint64_t reserved[14];
} IsthmusInfo;

/* Reads and verifies the header alone, which lies within a file's first ISTHMUS_MAX_HEADER_BYTES. */
ISTHMUS_API IsthmusStatus isthmus_read_header(IsthmusInfo *info, const void *data, size_t size,
                                              IsthmusError *error);

typedef struct IsthmusDecoder IsthmusDecoder;

enum { ISTHMUS_PARTIAL = 1 }; /* accept the first part of a file */

/* Verifies every checksum. `data`, and whatever the settings point to, must outlive the decoder. The bytes
 * that a decoder hands out last until it is closed. */
ISTHMUS_API IsthmusStatus isthmus_decoder_open(IsthmusDecoder **decoder, const void *data, size_t size,
                                               int flags, const IsthmusSettings *settings,
                                               IsthmusError *error);
ISTHMUS_API const IsthmusInfo *isthmus_decoder_info(const IsthmusDecoder *decoder);
ISTHMUS_API IsthmusStatus isthmus_decoder_metadata(IsthmusDecoder *decoder, IsthmusMetadata *metadata,
                                                   IsthmusError *error);
/* Sets out the picture that the file gives at `scale`, with tight rows: its sides divided and rounded up.
 * Fails if it is over the limit or a partial file does not reach it, so that `stride * height` bytes are then
 * safe to allocate for `samples`. */
ISTHMUS_API IsthmusStatus isthmus_decoder_picture(IsthmusDecoder *decoder, int scale, IsthmusPicture *picture,
                                                  IsthmusError *error);
/* Fills the samples of such a picture. With no `model`, the file's is sought among the settings'.
 *
 * The caller may change the stride, set `maximum` to 255, and change `channels`: grey is copied to RGB, and
 * alpha is added as opaque or left out. A file with a palette gives its indices to one channel at scale 1. */
ISTHMUS_API IsthmusStatus isthmus_decode(IsthmusDecoder *decoder, const IsthmusModel *model, int scale,
                                         const IsthmusPicture *picture, IsthmusError *error);
/* The same file without its EXIF, XMP, notes, digest and any chunk that this version does not know. The
 * picture is not coded again. A reversible file becomes an ordinary one of its picture. */
ISTHMUS_API IsthmusStatus isthmus_strip(IsthmusDecoder *decoder, IsthmusBytes *file, IsthmusError *error);
ISTHMUS_API void isthmus_decoder_close(IsthmusDecoder *decoder);

/* ---- Encoding ---- */

typedef enum { ISTHMUS_AUTO, ISTHMUS_PHOTO, ISTHMUS_GRAPHICS } IsthmusContent;

typedef struct {
    IsthmusPicture picture; /* upright. More than 8 bits need a `max_error`, or `keep_depth`. */
    IsthmusMetadata metadata;
    IsthmusBytes palette; /* up to 256 RGBA entries: the picture is then their indices, and is kept exactly */
    int as_rgb;           /* a grey picture decodes as RGB */
    int drop_hidden;      /* the encoder may choose the colours under alpha 0 */
    int keep_depth;       /* a lossy file may have more than 8 bits */
    int is_linear; /* such samples are in proportion to light, or nearly, so shadows need finer steps */
    uint64_t reserved[15];
} IsthmusSource;

typedef struct {
    IsthmusContent content;
    double quality; /* 0 to 100, and 75 by default: about a photograph's SSIMULACRA 2 score */
    int step;       /* -1, or a step code in place of `quality`; a larger one gives a smaller file */
    int max_error;  /* -1, or the most that any sample may be off, in place of `quality`. 0 is lossless. */
    const IsthmusModel *model; /* for photographs; NULL for the settings' default */
    uint64_t reserved[16];
} IsthmusOptions;

ISTHMUS_API void isthmus_default_options(IsthmusOptions *options);

typedef struct IsthmusEncoder IsthmusEncoder;

/* Whatever the source and the settings point to must outlive the encoder. */
ISTHMUS_API IsthmusStatus isthmus_encoder_open(IsthmusEncoder **encoder, const IsthmusSource *source,
                                               const IsthmusSettings *settings, IsthmusError *error);
/* Makes a file, which lasts until the next call with this encoder. Call again to try other options: alpha
 * and metadata are packed only once. */
ISTHMUS_API IsthmusStatus isthmus_encode(IsthmusEncoder *encoder, const IsthmusOptions *options,
                                         IsthmusBytes *file, IsthmusError *error);
/* The coding that isthmus_encode would use. */
ISTHMUS_API IsthmusStatus isthmus_encoder_choose(IsthmusEncoder *encoder, const IsthmusOptions *options,
                                                 IsthmusCoding *coding, IsthmusError *error);
/* ISTHMUS_AUTO gives a picture that is partly graphics the photo coding, with the graphics in an overlay.
 * This is the size of that overlay, or 0 for any other picture. It follows `quality`, even beside a `step`.
 */
ISTHMUS_API IsthmusStatus isthmus_encoder_overlay_size(IsthmusEncoder *encoder, const IsthmusOptions *options,
                                                       size_t *size, IsthmusError *error);
/* The bytes of a lossy photograph's file that no step makes fewer: its header, metadata and alpha. */
ISTHMUS_API IsthmusStatus isthmus_encoder_overhead(IsthmusEncoder *encoder, size_t *size,
                                                   IsthmusError *error);
ISTHMUS_API void isthmus_encoder_close(IsthmusEncoder *encoder);

/* The SSIMULACRA 2 score, up to 100, of two 8-bit sRGB pictures of one size. It is worked out in floating
 * point, so its last digits may depend on the compiler. */
ISTHMUS_API IsthmusStatus isthmus_score(double *score, const IsthmusPicture *original,
                                        const IsthmusPicture *decoded, const IsthmusSettings *settings,
                                        IsthmusError *error);

/* ---- JPEG files, kept byte for byte. The library does not make their pixels: use any JPEG decoder. ---- */

typedef struct {
    IsthmusBytes file;
    IsthmusBytes digest; /* as in IsthmusMetadata */
    int is_sideways;     /* its orientation swaps its sides, which the header gives upright */
    int is_stripped;     /* the caller has taken metadata out of it */
    uint64_t reserved[8];
} IsthmusJpeg;

typedef struct {
    IsthmusBytes file;
    const char *obstacle; /* NULL, or why little was saved, such as "is arithmetic-coded" */
    void *owner;          /* the library's */
} IsthmusStoredJpeg;

/* Finds the first marker at or after `from`, passing over scan data and restart markers, and returns its
 * code, such as 0xDA; or 0 if there is none. Its segment lies from `*start`, where the 0xFF is, to `*end`,
 * which is past the file's size if the segment is cut short. */
ISTHMUS_API int isthmus_jpeg_segment(IsthmusBytes jpeg, size_t from, size_t *start, size_t *end);
/* The size of a JPEG's first frame, before any turning; 1 by 1 if it has none. */
ISTHMUS_API void isthmus_jpeg_size(IsthmusBytes jpeg, int *width, int *height);

/* Takes any file that starts as a JPEG, and restores the result to compare it before returning. */
ISTHMUS_API IsthmusStatus isthmus_store_jpeg(IsthmusStoredJpeg **stored, const IsthmusJpeg *jpeg,
                                             const IsthmusModel *model, const IsthmusSettings *settings,
                                             IsthmusError *error);
ISTHMUS_API void isthmus_stored_jpeg_close(IsthmusStoredJpeg *stored);

/* ---- Any file, kept byte for byte ----
 *
 * The caller cuts the file into pieces and says what each seems to be. A piece is restored and compared as it
 * is added, and one that is not what it seems, or is over `max_pixels`, is kept as plain bytes. So a wrong
 * guess costs size, and never data.
 *
 * Pieces of one file may need a lossless model and a JPEG model. Each call here uses `model`, which may be
 * NULL, wherever it fits, and seeks any other among the settings'. */

typedef enum {
    ISTHMUS_PIECE_BYTES,
    ISTHMUS_PIECE_JPEG,
    ISTHMUS_PIECE_SAMPLES,  /* rows of uncompressed integers, each of a whole number of bytes */
    ISTHMUS_PIECE_PNG_ROWS, /* all the IDAT chunks of a PNG, or the fdAT chunks of one frame */
    ISTHMUS_PIECE_METADATA  /* the storer's ICC profile, EXIF or XMP, as it is or as a zlib stream */
} IsthmusPieceKind;

enum {
    ISTHMUS_BIG_ENDIAN = 1,
    ISTHMUS_BGR = 2,    /* the first three bands are blue, green and red */
    ISTHMUS_PLANAR = 4, /* all the rows of one band come before those of the next */
    ISTHMUS_SIGNED = 8,
    ISTHMUS_INTERLACED = 16 /* for PNG rows; the others are for samples */
};

typedef struct {
    IsthmusPieceKind kind;
    IsthmusBytes bytes;

    /* Of samples and PNG rows. */
    int width, height, bands;
    int bits; /* a sample: 1 to 16, 32 or 64 */
    int flags;
    int padding; /* bytes after each row of samples, up to 255 */

    /* Of PNG rows. The first piece with an orientation, 1 to 8 as in EXIF, is the picture that the file
     * shows. */
    int orientation;
    IsthmusBytes palette; /* RGBA entries, if the samples are their indices */
    IsthmusBytes key;     /* the tRNS chunk's body, if one colour is transparent */

    IsthmusBytes tables; /* segments that a JPEG lacks, as a TIFF's JPEGTables without its outer markers */
    uint64_t reserved[8];
} IsthmusPiece;

typedef struct IsthmusStorer IsthmusStorer;

/* `metadata` describes the picture to show, and may be NULL. */
ISTHMUS_API IsthmusStatus isthmus_storer_open(IsthmusStorer **storer, const IsthmusMetadata *metadata,
                                              const IsthmusSettings *settings, IsthmusError *error);
/* Takes the next piece. `middle` lasts until the next call with this storer. */
ISTHMUS_API IsthmusStatus isthmus_storer_add(IsthmusStorer *storer, const IsthmusPiece *piece,
                                             const IsthmusModel *model, IsthmusBytes *middle,
                                             IsthmusError *error);
/* The .isth file is `start`, then every `middle` in order, and then `end`. `digest` is as in IsthmusMetadata.
 */
ISTHMUS_API IsthmusStatus isthmus_storer_finish(IsthmusStorer *storer, IsthmusBytes digest,
                                                IsthmusBytes *start, IsthmusBytes *end, IsthmusError *error);
ISTHMUS_API void isthmus_storer_close(IsthmusStorer *storer);

/* ---- Restoring a file of ISTHMUS_CODING_JPEG or ISTHMUS_CODING_REVERSIBLE ---- */

typedef struct IsthmusRestorer IsthmusRestorer;

/* Fills up to `size` bytes with more of the .isth file, and returns how many: 0 at its end, or on failure. */
typedef size_t (*IsthmusRead)(void *user, void *buffer, size_t size);

/* A restorer reads the file as it goes, and needs memory for one piece only. */
ISTHMUS_API IsthmusStatus isthmus_restorer_open(IsthmusRestorer **restorer, IsthmusRead read, void *user,
                                                const IsthmusSettings *settings, IsthmusError *error);
/* The next part of the original, which has been checked and lasts until the next call. It is empty once all
 * has been given, and only then is the file known to be whole. */
ISTHMUS_API IsthmusStatus isthmus_restorer_next(IsthmusRestorer *restorer, const IsthmusModel *model,
                                                IsthmusBytes *piece, IsthmusError *error);
ISTHMUS_API void isthmus_restorer_close(IsthmusRestorer *restorer);

/* The whole original at once. */
ISTHMUS_API IsthmusStatus isthmus_restore(IsthmusDecoder *decoder, const IsthmusModel *model,
                                          IsthmusBytes *original, IsthmusError *error);
/* The size of that, with nothing decoded. It is approximate for a JPEG of over 16 MiB that is mostly padding.
 */
ISTHMUS_API IsthmusStatus isthmus_restored_size(IsthmusDecoder *decoder, uint64_t *size, IsthmusError *error);

/* ---- Memory ----
 *
 * Each of these gives the most that a call needs on the settings' threads: its working memory, its result and
 * the caller's picture. Models and the input file are not counted.
 *
 * A call whose estimate is over `max_memory` uses fewer threads if that is enough, and otherwise fails as
 * ISTHMUS_OVER_LIMIT before it starts. Every allocation is held to the limit as well, so it is safe to make
 * the estimate the limit for a file from a stranger. */

/* For isthmus_decoder_metadata and then isthmus_decode, into the picture of isthmus_decoder_picture. */
ISTHMUS_API IsthmusStatus isthmus_memory_to_decode(IsthmusDecoder *decoder, const IsthmusModel *model,
                                                   int scale, uint64_t *bytes, IsthmusError *error);
ISTHMUS_API IsthmusStatus isthmus_memory_to_restore(IsthmusDecoder *decoder, uint64_t *bytes,
                                                    IsthmusError *error);
/* The picture's samples and stride are not looked at, so the estimate allows for noise. */
ISTHMUS_API IsthmusStatus isthmus_memory_to_encode(uint64_t *bytes, const IsthmusSource *source,
                                                   const IsthmusOptions *options,
                                                   const IsthmusSettings *settings, IsthmusError *error);
ISTHMUS_API IsthmusStatus isthmus_memory_to_store_jpeg(uint64_t *bytes, IsthmusBytes jpeg,
                                                       const IsthmusSettings *settings, IsthmusError *error);
/* For isthmus_storer_add. */
ISTHMUS_API IsthmusStatus isthmus_memory_to_add(IsthmusStorer *storer, const IsthmusPiece *piece,
                                                const IsthmusModel *model, uint64_t *bytes,
                                                IsthmusError *error);
/* Besides the two pictures. */
ISTHMUS_API uint64_t isthmus_memory_to_score(int width, int height);

#ifdef __cplusplus
}
#endif

#endif
