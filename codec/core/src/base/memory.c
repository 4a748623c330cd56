#include "base/memory.h"

#include <string.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#endif
#endif
#ifndef ASAN_POISON_MEMORY_REGION
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#endif

enum { LINE = 64 };

/* Lies at the start of what the host gave. The byte before the caller's memory says how far back that is. */
typedef struct Block {
    struct Block *next, **link;
    Pool *branch;
} Block;

void *isth_pool_allocate(Pool *pool, uint64_t count, size_t size) {
    const size_t extra = sizeof(Block) + LINE;
    if (size && count > (PTRDIFF_MAX - extra) / size) return NULL;
    const size_t bytes = (size_t)count * size;
    Block *block = pool->allocator.allocate(pool->allocator.user, bytes + extra);
    if (!block) return NULL;
    *block = (Block){pool->blocks, &pool->blocks, NULL};
    if (block->next) block->next->link = &block->next;
    pool->blocks = block;
    const size_t offset = extra - ((uintptr_t)block + extra) % LINE;
    uint8_t *memory = (uint8_t *)block + offset;
    memory[-1] = (uint8_t)offset;
    ASAN_POISON_MEMORY_REGION(memory + bytes, extra - offset); /* or the slack would hide overruns */
    return memory;
}

static Block *block_of(const void *memory) {
    return (Block *)((uintptr_t)memory - ((const uint8_t *)memory)[-1]);
}

Pool *isth_pool_branch(Pool *pool) {
    Pool *branch = isth_pool_allocate(pool, 1, sizeof *branch);
    if (!branch) return NULL;
    *branch = (Pool){pool->allocator, NULL};
    return block_of(branch)->branch = branch;
}

static void release_block(Pool *pool, Block *block) {
    if (block->branch) isth_pool_empty(block->branch);
    *block->link = block->next;
    if (block->next) block->next->link = block->link;
    pool->allocator.release(pool->allocator.user, block);
}

void isth_pool_release(Pool *pool, const void *memory) {
    if (memory) release_block(pool, block_of(memory));
}

void isth_pool_empty(Pool *pool) {
    while (pool->blocks) release_block(pool, pool->blocks);
}

void *isth_pool_grow(void *pool, void *memory, size_t used, size_t capacity) {
    void *moved = isth_pool_allocate(pool, capacity, 1);
    if (!moved) return NULL;
    if (used) memcpy(moved, memory, used);
    isth_pool_release(pool, memory);
    return moved;
}
