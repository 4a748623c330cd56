/* isthmus-decode: a .isth file to a PAM picture. It uses isthmus.h alone. */
#define _POSIX_C_SOURCE 200809L
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "isthmus.h"

#if defined(_WIN32)
#define CORES 4
#else
#include <unistd.h>
#define CORES sysconf(_SC_NPROCESSORS_ONLN)
#endif

static const char USAGE[] =
    "usage: isthmus-decode [OPTION...] IN.isth OUT.pam\n"
    "  --scale N       2, 4, 8, 16 or 32 divides each side\n"
    "  --partial       accept the first part of a file, and give the largest picture that it reaches\n"
    "  --restore       write the JPEG that the file holds, in place of a PAM\n"
    "  --model FILE    for a file made with a model that is not built in\n"
    "  --threads N     default: one a core\n"
    "  --max-pixels N  default: 200000000\n"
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
        else if (*word == '-' || request->output)
            return 0;
        else
            *(request->input ? &request->output : &request->input) = word;
    }
    const int scale = request->scale;
    return request->output && scale && !(scale & (scale - 1)) && settings->threads && settings->max_pixels;
}

/* Stops once it has more than `most` bytes, which is then the library's to refuse. */
static int read_up_to(FILE *file, uint64_t most, uint8_t **data, size_t *size) {
    for (size_t capacity = *size; *size == capacity && *size <= most;) {
        capacity = 2 * capacity + ISTHMUS_MAX_HEADER_BYTES;
        uint8_t *larger = capacity > *size ? realloc(*data, capacity) : NULL;
        if (!larger) return errno = ENOMEM, 0;
        *data = larger;
        *size += fread(larger + *size, 1, capacity - *size, file);
    }
    return !ferror(file);
}

/* A picture's header says how much to read, so a large file of another kind is refused unread. */
static int read_file(const char *name, int is_model, uint8_t **data, size_t *size) {
    FILE *file = fopen(name, "rb");
    IsthmusInfo info = {.size = is_model ? ISTHMUS_MAX_MODEL_BYTES : 0};
    int is_read = file && read_up_to(file, 0, data, size);
    if (is_read && !is_model) isthmus_read_header(&info, *data, *size, NULL);
    is_read = is_read && read_up_to(file, info.size, data, size);
    if (!is_read) complain(name, strerror(errno));
    if (file) fclose(file);
    return is_read;
}

static int write_pam(FILE *file, const IsthmusPicture *picture) {
    static const char *const TYPES[] = {"GRAYSCALE", "GRAYSCALE_ALPHA", "RGB", "RGB_ALPHA"};
    const size_t size = (size_t)picture->stride * (size_t)picture->height;
    uint8_t *bytes = picture->samples;
    for (size_t i = 0; picture->maximum > 255 && i < size; i += 2) {
        const uint16_t sample = ((uint16_t *)picture->samples)[i / 2];
        bytes[i] = (uint8_t)(sample >> 8), bytes[i + 1] = (uint8_t)sample;
    }
    return fprintf(file, "P7\nWIDTH %d\nHEIGHT %d\nDEPTH %d\nMAXVAL %d\nTUPLTYPE %s\nENDHDR\n",
                   picture->width, picture->height, picture->channels, picture->maximum,
                   TYPES[picture->channels - 1]) > 0 &&
           fwrite(bytes, 1, size, file) == size;
}

/* Nothing is opened until the picture is whole. After a failed write, a file that this made is removed. */
static int save(const char *name, const IsthmusPicture *picture, IsthmusBytes jpeg) {
    FILE *const made = fopen(name, "wbx"), *const file = made ? made : fopen(name, "wb");
    if (!file) return complain(name, strerror(errno));
    const int is_new = made != NULL;
    const int is_written =
        picture ? write_pam(file, picture) : fwrite(jpeg.data, 1, jpeg.size, file) == jpeg.size;
    if (fclose(file) == 0 && is_written) return 1;
    complain(name, strerror(errno));
    if (is_new) remove(name);
    return 0;
}

static int restore(const Request *request, IsthmusDecoder *decoder, const IsthmusModel *model) {
    IsthmusBytes jpeg;
    IsthmusError error;
    return isthmus_restore(decoder, model, &jpeg, &error) ? complain(request->input, error.message)
                                                          : save(request->output, NULL, jpeg);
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
    if ((picture.samples = malloc((size_t)picture.stride * (size_t)picture.height)) == NULL)
        return complain(request->input, strerror(ENOMEM));
    const int is_done = isthmus_decode(decoder, model, scale, &picture, &error)
                            ? complain(request->input, error.message)
                            : save(request->output, &picture, (IsthmusBytes){0});
    if (is_done && scale != request->scale)
        complain(request->input, "the file is partial, and gave a smaller picture");
    if (is_done && picture.channels % 2 == 0 &&
        (!info->finest_alpha_scale || scale < info->finest_alpha_scale))
        complain(request->input, "the file is partial: it stops before its alpha");
    free(picture.samples);
    return is_done;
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
    if (!count || !parse(words + 1, &request)) return fputs(USAGE, stderr), 2;

    uint8_t *file = NULL, *model_file = NULL;
    size_t size = 0, model_size = 0;
    IsthmusModel *model = NULL;
    IsthmusDecoder *decoder = NULL;
    IsthmusError error;
    const int is_done =
        (!request.model || (read_file(request.model, 1, &model_file, &model_size) &&
                            (!isthmus_model_open(&model, model_file, model_size, settings, &error) ||
                             complain(request.model, error.message)))) &&
        read_file(request.input, 0, &file, &size) &&
        (!isthmus_decoder_open(&decoder, file, size, request.flags, settings, &error) ||
         complain(request.input, error.message)) &&
        (request.restores ? restore : convert)(&request, decoder, model);
    isthmus_decoder_close(decoder);
    isthmus_model_close(model);
    free(file);
    free(model_file);
    return !is_done;
}
