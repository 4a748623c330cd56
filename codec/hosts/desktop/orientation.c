#define _GNU_SOURCE /* for memmem */
#include "orientation.h"

#include <stdlib.h>
#include <string.h>

enum { APP1 = 0xE1, START_OF_SCAN = 0xDA, SEGMENT_HEAD = 4 };

/* As an attribute or as an element. */
static int read_xmp(const uint8_t *text, size_t size) {
    static const char NAME[] = "tiff:Orientation";
    const uint8_t *at = memmem(text, size, NAME, strlen(NAME));
    if (!at) return 0;
    at += strlen(NAME);
    while (at < text + size && *at && strchr("=\"'> \t\r\n", *at)) at++;
    return at < text + size && *at >= '2' && *at <= '8' ? *at - '0' : 0;
}

static int orientation_in_xmp_alone(IsthmusBytes jpeg) {
    int orientation = 0;
    size_t start, end = 2;
    for (;;) {
        const int marker = isthmus_jpeg_segment(jpeg, end, &start, &end);
        if (!marker || marker == START_OF_SCAN || end > jpeg.size) return orientation;
        if (marker != APP1 || end - start < SEGMENT_HEAD + sizeof "Exif") continue;
        if (!memcmp(jpeg.data + start + SEGMENT_HEAD, "Exif", sizeof "Exif")) return 0;
        if (!orientation) orientation = read_xmp(jpeg.data + start, end - start);
    }
}

void *orientation_to_exif(IsthmusBytes *jpeg) {
    /* The start marker, and a segment with a big-endian TIFF directory of one tag, whose value is at VALUE.
     */
    static const uint8_t START[38] =
        "\xFF\xD8\xFF\xE1\0\x22"
        "Exif\0\0MM\0\x2A\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01";
    enum { VALUE = 31 };
    const int orientation = orientation_in_xmp_alone(*jpeg);
    const size_t rest = jpeg->size - 2;
    uint8_t *copy = orientation ? malloc(sizeof START + rest) : NULL;
    if (!copy) return NULL;
    memcpy(copy, START, sizeof START);
    copy[VALUE] = (uint8_t)orientation;
    memcpy(copy + sizeof START, jpeg->data + 2, rest);
    *jpeg = (IsthmusBytes){copy, sizeof START + rest};
    return copy;
}
