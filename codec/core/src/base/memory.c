#include "base/memory.h"

#include <string.h>

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#endif
#endif
#ifndef ASAN_POISON_MEMORY_REGION
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#endif

enum { LINE = 64 };

/* Small enough to index, and for the budget's sum not to overflow. */
#define LARGEST_BLOCK (sizeof(size_t) > 4 ? (uint64_t)1 << 48 : (uint64_t)PTRDIFF_MAX)

/* Lies at the start of what the host gave. The byte before the caller's memory says how far back that is. */
typedef struct Block {
    struct Block *next, **link;
    Pool *branch;
    size_t size;
} Block;

static Block *take_block(Budget *budget, size_t size) {
    const uint64_t held = (uint64_t)counter_add(&budget->held, (int64_t)size) + size;
    Block *block = NULL;
    if (budget->limit && held > budget->limit)
        counter_add(&budget->refusals, 1);
    else
        block = budget->allocator.allocate(budget->allocator.user, size);
    if (!block) counter_add(&budget->held, -(int64_t)size);
    return block;
}

void *isth_pool_allocate(Pool *pool, uint64_t count, size_t size) {
    const size_t extra = sizeof(Block) + LINE;
    if (size && count > (LARGEST_BLOCK - extra) / size) return NULL;
    const size_t bytes = (size_t)count * size;
    Block *block = take_block(pool->budget, bytes + extra);
    if (!block) return NULL;
    *block = (Block){pool->blocks, &pool->blocks, NULL, bytes + extra};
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
    *branch = (Pool){pool->budget, NULL};
    block_of(branch)->branch = branch;
    return branch;
}

static void release_block(Pool *pool, Block *block) {
    if (block->branch) isth_pool_empty(block->branch);
    *block->link = block->next;
    if (block->next) block->next->link = block->link;
    Budget *budget = pool->budget;
    counter_add(&budget->held, -(int64_t)block->size);
    budget->allocator.release(budget->allocator.user, block);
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
