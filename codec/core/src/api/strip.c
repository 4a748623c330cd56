/* Takes the private metadata out of a file, without coding its picture again. */
#include "api/decoder.h"
#include "container/metadata.h"

IsthmusStatus isthmus_strip(IsthmusDecoder *decoder, IsthmusBytes *file, IsthmusError *error) {
    const Context *context = &decoder->handle.context;
    const Container *whole = &decoder->container;
    Container stripped = *whole;
    stripped.chunk_count = 0;
    int is_partial = whole->segment_count < SEGMENTS;
    for (const Chunk *chunk = whole->chunks; chunk < whole->chunks + whole->chunk_count; chunk++) {
        if (isth_is_private(chunk->kind)) continue;
        stripped.chunks[stripped.chunk_count++] = *chunk;
        is_partial |= chunk->is_missing;
    }
    Writer writer = {.context = context};
    if (!decoder->info.has_picture)
        isth_fail_for_no_picture(context);
    else if (is_partial)
        isth_fail(context, ISTHMUS_DAMAGED, "the file is cut short: it stops inside its picture");
    else if (whole->header.coding == ISTHMUS_CODING_JPEG)
        isth_fail(context, ISTHMUS_UNSUPPORTED, "the file holds a JPEG, whose metadata lies inside it");
    else
        isth_write_container(&writer, &stripped);
    *file = written(&writer);
    return isth_finish(&decoder->handle, error);
}
