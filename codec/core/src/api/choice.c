#include "api/choice.h"

int isth_choose(const Context *context, const IsthmusSource *source, const IsthmusOptions *options,
                Choice *choice) {
    const int is_bounded = options->max_error >= 0 || source->palette.size;
    choice->coding = options->content == ISTHMUS_GRAPHICS ? ISTHMUS_CODING_GRAPHICS
                     : is_bounded                         ? ISTHMUS_CODING_LOSSLESS
                                                          : ISTHMUS_CODING_PHOTO;
    choice->bound = source->palette.size ? 0 : larger(options->max_error, 0);
    return 1;
}
