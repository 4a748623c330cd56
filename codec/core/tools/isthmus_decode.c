/* isthmus-decode: a .isth file to a PAM picture. It uses isthmus.h alone. */
#define _POSIX_C_SOURCE 200809L
#define _DARWIN_C_SOURCE /* or macOS hides the count of processors */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "isthmus.h"

#if defined(_WIN32)
#include <windows.h>
#define CORES 4
#else
#include <sys/stat.h>
#include <unistd.h>
#define CORES sysconf(_SC_NPROCESSORS_ONLN)
#endif

static const char USAGE[] =
    "usage: isthmus-decode [OPTION...] IN.isth OUT.pam\n"
    "  --scale N       2, 4, 8, 16 or 32 divides each side\n"
    "  --partial       accept the first part of a file, and give the largest picture that it reaches\n"
    "  --restore       write the original that a JPEG or reversible file holds, in place of a PAM\n"
    "  --no-texture    leave out a lossy photograph's synthetic grain\n"
    "  --model FILE    for a file made with a model that is not built in\n"
    "  --threads N     default: one a core\n"
    "  --max-pixels N  default: 200000000\n"
    "  --max-memory N  in bytes; default: no limit\n"
    "  --version\n"
    "ISTHMUS_SIMD names a kernel set in place of the quickest.\n";

typedef struct {
    const char *input, *output, *model;
    int scale, flags, restores;
    IsthmusSettings settings;
} Request;

static int complain(const char *name, const char *cause) {
    fprintf(stderr, "isthmus-decode: %s: %s\n", name, cause);
    return 0;
}

/* 0 unless it is a whole number from 1 to `most`. */
static long long positive(const char *text, long long most) {
    char *end;
    const long long number = strtoll(text, &end, 10);
    return !*end && number > 0 && number <= most ? number : 0;
}

static int parse(char **words, Request *request) {
    IsthmusSettings *settings = &request->settings;
    for (; *words; words++) {
        const char *word = *words;
        if (!strcmp(word, "--partial"))
            request->flags |= ISTHMUS_PARTIAL;
        else if (!strcmp(word, "--restore"))
            request->restores = 1;
        else if (words[1] && !strcmp(word, "--model"))
            request->model = *++words;
        else if (words[1] && !strcmp(word, "--scale"))
            request->scale = (int)positive(*++words, 32);
        else if (words[1] && !strcmp(word, "--threads"))
            settings->threads = (int)positive(*++words, 1024);
        else if (words[1] && !strcmp(word, "--max-pixels"))
            settings->max_pixels = (uint64_t)positive(*++words, INT64_MAX);
        else if (words[1] && !strcmp(word, "--max-memory") && positive(words[1], INT64_MAX))
            settings->max_memory = (uint64_t)positive(*++words, INT64_MAX);
        else if (!strcmp(word, "--no-texture"))
            settings->texture = 0;
        else if (*word == '-' || request->output)
            return 0;
        else if (request->input)
            request->output = word;
        else
            request->input = word;
    }
    const int scale = request->scale;
    return request->output && scale && !(scale & (scale - 1)) && settings->threads && settings->max_pixels;
}

/* Stops once it has more than `most` bytes, which is then the library's to refuse. */
static int read_up_to(FILE *file, uint64_t most, uint8_t **data, size_t *size) {
    for (size_t capacity = *size; *size == capacity && *size <= most;) {
        capacity = 2 * capacity + ISTHMUS_MAX_HEADER_BYTES;
        uint8_t *larger = capacity > *size ? realloc(*data, capacity) : NULL;
        if (!larger) {
            errno = ENOMEM;
            return 0;
        }
        *data = larger;
        *size += fread(larger + *size, 1, capacity - *size, file);
    }
    return !ferror(file);
}

/* A picture's header says how much to read, so a large file of another kind is refused unread. */
static int read_contents(FILE *file, int is_model, uint8_t **data, size_t *size) {
    IsthmusInfo info = {.size = is_model ? ISTHMUS_MAX_MODEL_BYTES : 0};
    if (!read_up_to(file, 0, data, size)) return 0;
    if (!is_model) isthmus_read_header(&info, *data, *size, NULL);
    return read_up_to(file, info.size, data, size);
}

static int read_file(const char *name, int is_model, uint8_t **data, size_t *size) {
    FILE *file = fopen(name, "rb");
    if (!file) return complain(name, strerror(errno));
    const int is_read = read_contents(file, is_model, data, size);
    if (!is_read) complain(name, strerror(errno));
    fclose(file);
    return is_read;
}

/* Which file a name leads to, through any links. */
typedef struct {
    uint64_t device, number;
} Identity;

/* 0 unless it is an ordinary file that exists: a terminal or a socket may well be both input and output. */
static int identify(const char *name, Identity *identity) {
#if defined(_WIN32)
    const DWORD shared = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    const HANDLE file = CreateFileA(name, 0, shared, NULL, OPEN_EXISTING, 0, NULL);
    if (file == INVALID_HANDLE_VALUE) return 0;
    BY_HANDLE_FILE_INFORMATION facts = {0};
    const int is_known = GetFileInformationByHandle(file, &facts);
    CloseHandle(file);
    *identity =
        (Identity){facts.dwVolumeSerialNumber, (uint64_t)facts.nFileIndexHigh << 32 | facts.nFileIndexLow};
    return is_known;
#else
    struct stat facts;
    if (stat(name, &facts) != 0) return 0;
    *identity = (Identity){(uint64_t)facts.st_dev, (uint64_t)facts.st_ino};
    return S_ISREG(facts.st_mode);
#endif
}

static int is_same_file(const char *name, const char *other_name) {
    Identity one, other;
    if (!identify(name, &one) || !identify(other_name, &other)) return 0;
    return one.device == other.device && one.number == other.number;
}

static int write_pam(FILE *file, const IsthmusPicture *picture) {
    static const char *const TYPES[] = {"GRAYSCALE", "GRAYSCALE_ALPHA", "RGB", "RGB_ALPHA"};
    const size_t size = (size_t)picture->stride * (size_t)picture->height;
    uint8_t *bytes = picture->samples;
    for (size_t i = 0; picture->maximum > 255 && i < size; i += 2) {
        const uint16_t sample = ((uint16_t *)picture->samples)[i / 2];
        bytes[i] = (uint8_t)(sample >> 8);
        bytes[i + 1] = (uint8_t)sample;
    }
    const int printed =
        fprintf(file, "P7\nWIDTH %d\nHEIGHT %d\nDEPTH %d\nMAXVAL %d\nTUPLTYPE %s\nENDHDR\n", picture->width,
                picture->height, picture->channels, picture->maximum, TYPES[picture->channels - 1]);
    if (printed < 0) return 0;
    return fwrite(bytes, 1, size, file) == size;
}

static int copy(FILE *from, FILE *to) {
    char block[1 << 14];
    if (fseek(from, 0, SEEK_SET) != 0) return 0;
    for (size_t size = fread(block, 1, sizeof block, from); size; size = fread(block, 1, sizeof block, from))
        if (fwrite(block, 1, size, to) != size) return 0;
    return !ferror(from);
}

/* Nothing is opened until the picture or the original is whole. After a failed write, a file that this made
 * is removed. */
static int save(const char *name, const IsthmusPicture *picture, FILE *original) {
    FILE *const made = fopen(name, "wbx"), *const file = made ? made : fopen(name, "wb");
    if (!file) return complain(name, strerror(errno));
    const int is_new = made != NULL;
    const int is_written = picture ? write_pam(file, picture) : copy(original, file);
    if (fclose(file) == 0 && is_written) return 1;
    complain(name, strerror(errno));
    if (is_new) remove(name);
    return 0;
}

static size_t read_more(void *file, void *buffer, size_t size) { return fread(buffer, 1, size, file); }

static int restore_into(FILE *original, FILE *input, const Request *request, const IsthmusModel *model) {
    IsthmusRestorer *restorer;
    IsthmusError error;
    IsthmusBytes piece;
    int is_written = 1;
    isthmus_restorer_open(&restorer, read_more, input, &request->settings, &error);
    while (is_written && !error.status) {
        if (isthmus_restorer_next(restorer, model, &piece, &error) || !piece.size) break;
        is_written = fwrite(piece.data, 1, piece.size, original) == piece.size;
    }
    const int cause = errno;
    isthmus_restorer_close(restorer);
    if (!is_written) return complain("a temporary file", strerror(cause));
    if (error.status) return complain(request->input, ferror(input) ? strerror(cause) : error.message);
    return 1;
}

/* The original may be larger than memory, so it waits in a temporary file until it is known to be whole. */
static int restore(const Request *request, const IsthmusModel *model) {
    FILE *input = fopen(request->input, "rb");
    if (!input) return complain(request->input, strerror(errno));
    FILE *original = tmpfile();
    int is_done = original ? restore_into(original, input, request, model)
                           : complain("a temporary file", strerror(errno));
    if (is_done) is_done = save(request->output, NULL, original);
    if (original) fclose(original);
    fclose(input);
    return is_done;
}

static int convert(const Request *request, IsthmusDecoder *decoder, const IsthmusModel *model) {
    const IsthmusInfo *info = isthmus_decoder_info(decoder);
    if (info->coding == ISTHMUS_CODING_JPEG)
        return complain(request->input, "the file holds a JPEG, which --restore writes");
    const int scale = request->scale > info->finest_scale ? request->scale : info->finest_scale;
    IsthmusPicture picture;
    IsthmusMetadata metadata; /* PAM has no place for it, but a file with a bad block is a bad file */
    IsthmusError error;
    if (isthmus_decoder_picture(decoder, scale, &picture, &error) ||
        isthmus_decoder_metadata(decoder, &metadata, &error))
        return complain(request->input, error.message);
    picture.samples = malloc((size_t)picture.stride * (size_t)picture.height);
    if (!picture.samples) return complain(request->input, strerror(ENOMEM));
    const int is_done = isthmus_decode(decoder, model, scale, &picture, &error)
                            ? complain(request->input, error.message)
                            : save(request->output, &picture, NULL);
    if (is_done && scale != request->scale)
        complain(request->input, "the file is partial, and gave a smaller picture");
    if (is_done && picture.channels % 2 == 0 &&
        (!info->finest_alpha_scale || scale < info->finest_alpha_scale))
        complain(request->input, "the file is partial: it stops before its alpha");
    free(picture.samples);
    return is_done;
}

/* What `run` opens, for `main` to close. */
typedef struct {
    uint8_t *file, *model_file;
    IsthmusModel *model;
    IsthmusDecoder *decoder;
} Opened;

static int run(const Request *request, Opened *opened) {
    if (is_same_file(request->output, request->input))
        return complain(request->output, "the output is the input itself");
    if (request->model && is_same_file(request->output, request->model))
        return complain(request->output, "the output is the model file itself");
    IsthmusError error;
    size_t size = 0, model_size = 0;
    if (request->model) {
        if (!read_file(request->model, 1, &opened->model_file, &model_size)) return 0;
        if (isthmus_model_open(&opened->model, opened->model_file, model_size, &request->settings, &error))
            return complain(request->model, error.message);
    }
    if (request->restores) return restore(request, opened->model);
    if (!read_file(request->input, 0, &opened->file, &size)) return 0;
    if (isthmus_decoder_open(&opened->decoder, opened->file, size, request->flags, &request->settings,
                             &error))
        return complain(request->input, error.message);
    return convert(request, opened->decoder, opened->model);
}

int main(int count, char **words) {
    Request request = {.scale = 1};
    IsthmusSettings *settings = &request.settings;
    isthmus_default_settings(settings);
    const char *kernels = getenv("ISTHMUS_SIMD");
    settings->kernels = kernels && *kernels ? kernels : NULL;
    settings->threads = CORES > 1 ? (int)CORES : 1;
    if (count == 2 && (!strcmp(words[1], "--help") || !strcmp(words[1], "-h")))
        return fputs(USAGE, stdout) < 0;
    if (count == 2 && !strcmp(words[1], "--version"))
        return printf("isthmus-decode %s\n", isthmus_version()) < 0;
    if (!count || !parse(words + 1, &request)) {
        fputs(USAGE, stderr);
        return 2;
    }
    Opened opened = {0};
    const int is_done = run(&request, &opened);
    isthmus_decoder_close(opened.decoder);
    isthmus_model_close(opened.model);
    free(opened.file);
    free(opened.model_file);
    return !is_done;
}
