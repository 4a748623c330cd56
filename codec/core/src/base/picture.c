#include "base/picture.h"

int isth_allocate_picture(const Context *context, Picture *picture) {
    picture->samples = isth_allocate(context, (uint64_t)picture->height, (size_t)picture->stride);
    return picture->samples != NULL;
}

int isth_check_picture(const Context *context, const Picture *picture) {
    const char *flaw = NULL;
    if (!picture->samples || picture->width < 1 || picture->height < 1)
        flaw = "has no samples";
    else if (picture->channels < 1 || picture->channels > 4)
        flaw = "must have 1 to 4 channels";
    else if (picture->maximum < 255 || picture->maximum > 65535)
        flaw = "must have a maximum from 255 to 65535";
    else if (picture->stride / sample_size(picture) / picture->channels < picture->width)
        flaw = "has a stride shorter than its rows";
    else if (((uintptr_t)picture->samples | (uintptr_t)picture->stride) % (uintptr_t)sample_size(picture))
        flaw = "has samples that are not aligned";
    return !flaw || isth_fail(context, ISTHMUS_BAD_ARGUMENT, "the picture %s", flaw);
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
