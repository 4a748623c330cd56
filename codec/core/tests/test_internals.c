/* What no public call can be made to show on demand. */
#include "check.h"
#include "container/container.h"

/* Today's kinds are too few to fill a header, so the skippable ones that are not yet defined help. */
static void a_header_lists_more_chunks_than_its_count_can_say(void) {
    static const uint8_t PAYLOADS[CRITICAL + 1] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
    Handle handle;
    CHECK(isth_start(&handle, NULL));
    Container container = {.header = {.width = 1, .height = 1, .channels = 2}}, found;
    add_chunk(&container, CHUNK_ALPHA, 0, (Bytes){PAYLOADS, 2});
    add_chunk(&container, CHUNK_ALPHA, 0, (Bytes){PAYLOADS + CHUNK_ALPHA, 1});
    for (int kind = 0; kind < CRITICAL; kind++) {
        add_chunk(&container, (ChunkKind)kind, kind % (SEGMENTS + 1), (Bytes){PAYLOADS + kind, 1});
        Writer file = {.context = &handle.context};
        CHECK(isth_write_container(&file, &container));
        CHECK(isth_read_container(&handle.context, written(&file), 0, &found));
        CHECK(found.chunk_count == kind + 2);
        for (const Chunk *chunk = found.chunks; chunk < found.chunks + found.chunk_count; chunk++)
            CHECK(chunk->payload.size == 1 && *chunk->payload.data == chunk->kind);
    }
    isth_pool_empty(&handle.pool);
}

/* The first would never end by itself. */
static int wait_or_fail(const Context *context, void *started, int index) {
    counter_add(started, 1);
    while (!index && isth_may_go_on(context)) continue;
    return index ? isth_fail(context, ISTHMUS_DAMAGED, "the cause") : 0;
}

static void a_failed_task_stops_the_others_and_is_the_one_reported(void) {
    IsthmusSettings settings;
    isthmus_default_settings(&settings);
    settings.threads = 2;
    Handle handle;
    Counter started = {0};
    CHECK(isth_start(&handle, &settings));
    CHECK(!isth_parallel(&handle.context, 100, wait_or_fail, &started));
    CHECK(counter_value(&started) <= 2 && !strcmp(handle.error.message, "the cause"));
    isth_pool_empty(&handle.pool);
}

int main(void) {
    CHECK(!strcmp(isthmus_version(), ISTHMUS_VERSION));
    a_header_lists_more_chunks_than_its_count_can_say();
    a_failed_task_stops_the_others_and_is_the_one_reported();
    return 0;
}
