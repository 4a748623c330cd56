/* isthmus-to-magick: ImageMagick's delegate. From a .isth file on standard input, it writes the stored JPEG,
 * or else MIFF, which holds depth, alpha and profiles and needs no library to write. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "view.h"

static int complain(const char *cause) {
    fprintf(stderr, "isthmus-to-magick: %s\n", cause);
    return EXIT_FAILURE;
}

static void write_bytes(IsthmusBytes bytes) {
    if (bytes.size) fwrite(bytes.data, 1, bytes.size, stdout);
}

static void write_profile(IsthmusBytes start, IsthmusBytes block) {
    if (!block.size) return;
    for (int shift = 24; shift >= 0; shift -= 8) putchar((uint8_t)((start.size + block.size) >> shift));
    write_bytes(start);
    write_bytes(block);
}

static void write_miff(const View *view) {
    const IsthmusBytes none = {0}, exif_start = {(const uint8_t *)"Exif\0", 6};
    const IsthmusPicture *picture = &view->picture;
    const IsthmusMetadata *metadata = &view->metadata;
    printf("id=ImageMagick version=1.0\nclass=DirectClass colorspace=sRGB matte=%s\n",
           view->has_alpha ? "True" : "False");
    printf("columns=%d rows=%d depth=%d\n", picture->width, picture->height, picture->maximum > 255 ? 16 : 8);
    if (metadata->density[0])
        printf("units=PixelsPerInch resolution=%gx%g\n", metadata->density[0] / 100.0,
               metadata->density[1] / 100.0);
    if (view->profile.size) printf("profile=icc\n");
    if (metadata->exif.size) printf("profile=exif\n");
    if (metadata->xmp.size) printf("profile=xmp\n");
    printf("\f\n:\x1A");
    write_profile(none, view->profile);
    write_profile(exif_start, metadata->exif);
    write_profile(none, metadata->xmp);

    const size_t size = (size_t)picture->stride * (size_t)picture->height;
    uint8_t *bytes = picture->samples;
    for (size_t i = 0; picture->maximum > 255 && i < size; i += 2) {
        const uint16_t sample = ((const uint16_t *)picture->samples)[i / 2];
        bytes[i] = (uint8_t)(sample >> 8);
        bytes[i + 1] = (uint8_t)sample;
    }
    write_bytes((IsthmusBytes){bytes, size});
}

static int convert(IsthmusBytes file) {
    View view;
    IsthmusError error;
    int status = EXIT_SUCCESS;
    if (!view_open(&view, file, (ViewRequest){.takes_16_bits = 1}, &error))
        status = complain(error.message);
    else if (view.jpeg.size)
        write_bytes(view.jpeg);
    else
        write_miff(&view);
    view_close(&view);
    if (fflush(stdout) != 0 || ferror(stdout)) return complain(strerror(errno));
    return status;
}

int main(int count, char **words) {
    if (count != 1) return complain("usage: isthmus-to-magick < IN.isth | convert - -auto-orient OUT");
    uint8_t start[ISTHMUS_MAX_HEADER_BYTES];
    size_t size = fread(start, 1, sizeof start, stdin);
    if (ferror(stdin)) return complain(strerror(errno));
    IsthmusInfo info;
    IsthmusError error;
    if (!view_measure(&info, (IsthmusBytes){start, size}, &error)) return complain(error.message);

    /* There is room for more than the header declares, so that the library sees a file that goes on. */
    uint8_t *file = malloc(size + (size_t)info.size);
    if (!file) return complain(strerror(ENOMEM));
    memcpy(file, start, size);
    size += fread(file + size, 1, (size_t)info.size, stdin);
    const int status = ferror(stdin) ? complain(strerror(errno)) : convert((IsthmusBytes){file, size});
    free(file);
    return status;
}
