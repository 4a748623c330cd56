/* The decoder on threads, with pictures that are just large enough for several streams of the photo coding,
 * or for several bands of the graphics coding or of alpha. They are too slow to share fuzz_decoder.c's
 * corpus. */
#include "fuzzed_decoding.h"

enum { MOST_PIXELS = 3200000 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size) try_file(data, size, MOST_PIXELS, 2);
    return 0;
}
