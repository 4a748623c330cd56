#include "base/picture.h"

int isth_allocate_picture(const Context *context, Picture *picture) {
    picture->samples = isth_allocate(context, (uint64_t)picture->height, (size_t)picture->stride);
    return picture->samples != NULL;
}

static int refuse(const Context *context, const char *flaw) {
    return isth_fail(context, ISTHMUS_BAD_ARGUMENT, "the picture %s", flaw);
}

int isth_check_shape(const Context *context, const Picture *picture) {
    if (picture->width < 1 || picture->height < 1) return refuse(context, "has no samples");
    if (picture->channels < 1 || picture->channels > 4) return refuse(context, "must have 1 to 4 channels");
    if (picture->maximum < 255 || picture->maximum > 65535)
        return refuse(context, "must have a maximum from 255 to 65535");
    return 1;
}

int isth_check_picture(const Context *context, const Picture *picture) {
    if (!picture->samples) return refuse(context, "has no samples");
    if (!isth_check_shape(context, picture)) return 0;
    if (picture->stride / sample_size(picture) / picture->channels < picture->width)
        return refuse(context, "has a stride shorter than its rows");
    if (((uintptr_t)picture->samples | (uintptr_t)picture->stride) % (uintptr_t)sample_size(picture))
        return refuse(context, "has samples that are not aligned");
    return 1;
}

int isth_select_channels(const Context *context, const Picture *from, const int *channels, int count,
                         Picture *to) {
    *to = count == from->channels ? *from : picture_of(from->width, from->height, count, from->maximum);
    if (to->samples) return 1;
    if (!isth_allocate_picture(context, to)) return 0;
    const Picture source = *from, target = *to; /* copies, which the stores cannot alias */
    for (int y = 0; y < source.height; y++)
        for (int i = 0; i < count; i++) {
            const void *row = picture_row(&source, y);
            void *into = picture_row(&target, y);
            for (ptrdiff_t x = 0, channel = channels[i]; x < source.width; x++)
                set_sample(&target, into, x * count + i,
                           sample_at(&source, row, x * source.channels + channel));
        }
    return 1;
}

int isth_exceeds(const Picture *given, int most) {
    const Picture picture = *given;
    int highest = 0;
    for (int y = 0; most < (1 << 8 * sample_size(&picture)) - 1 && y < picture.height; y++)
        for (ptrdiff_t i = 0; i < (ptrdiff_t)picture.width * picture.channels; i++)
            highest = larger(highest, sample_at(&picture, picture_row(&picture, y), i));
    return highest > most;
}
