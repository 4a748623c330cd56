/* Small files of every coding, which run quickly enough to explore. */
#include "fuzzed_decoding.h"

enum {
    MOST_PIXELS = 4200,
    LONGEST_SIDE = 1100 /* two tiles of the lossless coding, or two bands of a JPEG */
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    IsthmusInfo info;
    if (isthmus_read_header(&info, data, size, NULL)) return 0;
    if (info.width <= LONGEST_SIDE && info.height <= LONGEST_SIDE) try_file(data, size, MOST_PIXELS, 1);
    return 0;
}
