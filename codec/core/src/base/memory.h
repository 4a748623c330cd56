/* Pools: every allocation belongs to one, so that any path out of a call frees everything in one step. */
#ifndef ISTHMUS_MEMORY_H
#define ISTHMUS_MEMORY_H

#include "base/counter.h"
#include "isthmus.h"

/* What all the pools of one handle draw on, from any thread. */
typedef struct {
    IsthmusAllocator allocator;
    uint64_t limit; /* 0 for none */
    Counter held;
    Counter refusals; /* because of the limit, during this call */
} Budget;

/* A pool serves one thread at a time, and must not move while it holds anything. */
typedef struct {
    Budget *budget;
    struct Block *blocks;
} Pool;

/* On a cache line. NULL if the budget or the host refuses, or if the product is too large to index: callers
 * work out `count` in 64 bits, so that it cannot wrap where size_t has 32. */
void *isth_pool_allocate(Pool *pool, uint64_t count, size_t size);

/* A pool that another thread may use, and that goes when `pool` is emptied. */
Pool *isth_pool_branch(Pool *pool);

/* Frees one allocation early. Accepts NULL. */
void isth_pool_release(Pool *pool, const void *memory);

void isth_pool_empty(Pool *pool);

/* Moves the first `used` bytes to a block of `capacity`. On failure the old block stays. */
void *isth_pool_grow(void *pool, void *memory, size_t used, size_t capacity);

#endif
