#if defined(__linux__)
#define _DEFAULT_SOURCE 1
#include <sys/mman.h>
#endif
#include <stdlib.h>

#include "host/host.h"

static void *allocate(void *user, size_t size) {
    char *memory = malloc(size);
#if defined(MADV_HUGEPAGE)
    enum { PAGE = 4096, HUGE_PAGE = 2 << 20 };
    /* Planes are written once from end to end, so a fault for every small page is a large share of their
     * cost. */
    if (memory && size >= 2 * HUGE_PAGE)
        madvise(memory + (0 - (uintptr_t)memory) % PAGE, size - PAGE, MADV_HUGEPAGE);
#endif
    return memory;
}

static void release(void *user, void *memory) { free(memory); }

void isthmus_default_settings(IsthmusSettings *settings) {
    *settings = (IsthmusSettings){.max_pixels = ISTHMUS_DEFAULT_MAX_PIXELS,
                                  .threads = 1,
                                  .allocator = {allocate, release, NULL},
                                  .parallel_for = isth_run_on_threads};
#if defined(ISTHMUS_STANDALONE)
    settings->inflate = isth_zlib_inflate, settings->deflate = isth_zlib_deflate;
    settings->models = isth_shipped_models, settings->model_count = isth_shipped_model_count;
#endif
}
