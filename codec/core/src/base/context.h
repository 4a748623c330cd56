/* What every step of a call needs: the host's services, the kernels, a pool and somewhere to report.
 *
 * A function that takes a context returns 0 or NULL when it fails, having reported why. Its caller just
 * returns too: the pool is emptied further up. */
#ifndef ISTHMUS_CONTEXT_H
#define ISTHMUS_CONTEXT_H

#include "base/memory.h"
#include "kernels/kernels.h"

/* A fuzzer cannot mend a checksum after a mutation, and an attacker can. So in its build they all pass. */
#if defined(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
#define CHECKSUM_FAILS(mismatch) ((void)(mismatch), 0)
#else
#define CHECKSUM_FAILS(mismatch) (mismatch)
#endif

typedef struct {
    const IsthmusSettings *settings;
    const Kernels *kernels;
    Pool *pool;
    IsthmusError *error;
    const struct Job *job; /* the isth_parallel call that this is a task of; or NULL */
    struct Probes *probes; /* see probes.h; or NULL */
} Context;

/* The first member of every public handle. */
typedef struct {
    IsthmusSettings settings; /* with as many threads as the memory allows */
    int most_threads;
    Budget budget;
    Pool pool;
    IsthmusError error;
    Context context;
} Handle;

/* Starts a handle on the stack. 0 if the settings are unusable. */
int isth_start(Handle *handle, const IsthmusSettings *settings);
/* A zeroed structure of `size` bytes that begins with a started Handle; NULL after filling in `error`. */
void *isth_open_handle(size_t size, const IsthmusSettings *settings, IsthmusError *error);
void isth_close_handle(Handle *handle);
/* Ends a public call: hands over whatever was reported, and clears it. */
IsthmusStatus isth_finish(Handle *handle, IsthmusError *error);

/* Reports a failure, unless one is there already, and returns 0. The format knows %s, %d and %llu. The last
 * groups its digits, and %s shows only printable ASCII, since it may come from a file. */
#if defined(__GNUC__)
__attribute__((format(printf, 3, 4)))
#endif
int isth_fail(const Context *context, IsthmusStatus status, const char *format, ...);

/* Reports a refused allocation, by the host or by the limit. */
int isth_out_of_memory(const Context *context);

static inline int has_failed(const Context *context) { return context->error->status != ISTHMUS_OK; }

/* Sets the handle's threads to the most with which estimate(context, argument) is within the limit. Fails if
 * even one is too many. */
typedef uint64_t (*Estimate)(const Context *context, const void *argument);
int isth_fit_memory(Handle *handle, Estimate estimate, const void *argument);
/* The settings for a handle that is opened during a call: its limit is what the call has not used. */
IsthmusSettings isth_nested_settings(const Context *context);
/* Fails if `needed` bytes are over the limit. */
int isth_check_memory(const Context *context, uint64_t needed);

/* For estimates. Each allows this much for what is too small to count. */
enum { SMALL_ALLOCATIONS = 1 << 18 };

static inline uint64_t most_of(uint64_t a, uint64_t b) { return a > b ? a : b; }

static inline uint64_t tasks_at_once(const Context *context, int count) {
    return (uint64_t)smaller(context->settings->threads, count);
}

/* Long loops ask once a row. It fails once the host cancels, or another task of the same job has failed. */
int isth_may_go_on(const Context *context);

void *isth_allocate(const Context *context, uint64_t count, size_t size);
void *isth_allocate_zeros(const Context *context, uint64_t count, size_t size);

static inline void release(const Context *context, const void *memory) {
    isth_pool_release(context->pool, memory);
}

/* The same context with a new pool, which the caller empties. */
static inline Context scope_in(const Context *context, Pool *pool) {
    *pool = (Pool){context->pool->budget, NULL};
    Context scope = *context;
    scope.pool = pool;
    return scope;
}

/* Runs `count` tasks on the host's threads. What a task allocates from its own context is freed when it
 * returns, and it must not use the caller's. A failure stops the others, and is reported. */
typedef int (*Task)(const Context *context, void *argument, int index);
int isth_parallel(const Context *context, int count, Task task, void *argument);

#endif
