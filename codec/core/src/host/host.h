/* What isthmus_default_settings takes from the system. Nothing outside this folder calls on the system. */
#ifndef ISTHMUS_HOST_H
#define ISTHMUS_HOST_H

#include "isthmus.h"

void isth_run_on_threads(void *user, int threads, int count, void (*task)(void *argument, int index),
                         void *argument);

/* The rest is in the CMake build only. A binding lends its language's DEFLATE, and finds its own models. */
int isth_zlib_inflate(void *user, IsthmusBytes stream, uint8_t *output, size_t size);
size_t isth_zlib_deflate(void *user, IsthmusBytes input, int level, int runs_only, uint8_t *output,
                         size_t capacity);

extern const IsthmusModelFile isth_shipped_models[];
extern const int isth_shipped_model_count;

#endif
