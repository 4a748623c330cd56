#include "base/context.h"

#include <stdarg.h>
#include <string.h>

enum { LONGEST_QUOTE = 160 };

typedef struct {
    char *at, *end;
} Text;

static void put(Text *text, char letter) {
    if (text->at < text->end) *text->at++ = letter >= ' ' && letter <= '~' ? letter : '?';
}

static void put_number(Text *text, unsigned long long number, int is_grouped, int place) {
    if (number > 9) {
        put_number(text, number / 10, is_grouped, place + 1);
        if (is_grouped && place % 3 == 2) put(text, ',');
    }
    put(text, (char)('0' + number % 10));
}

int isth_fail(const Context *context, IsthmusStatus status, const char *format, ...) {
    IsthmusError *error = context->error;
    if (error->status != ISTHMUS_OK) return 0;
    error->status = status;
    Text text = {error->message, error->message + sizeof error->message - 1};
    va_list arguments;
    va_start(arguments, format);
    for (; *format; format++) {
        if (*format != '%') {
            put(&text, *format);
        } else if (*++format == 's') {
            const char *quote = va_arg(arguments, const char *);
            for (int i = 0; i < LONGEST_QUOTE && quote[i]; i++) put(&text, quote[i]);
        } else if (*format == 'd') {
            const long long number = va_arg(arguments, int);
            if (number < 0) put(&text, '-');
            put_number(&text, (unsigned long long)(number < 0 ? -number : number), 0, 0);
        } else {
            format += 2;
            put_number(&text, va_arg(arguments, unsigned long long), 1, 0);
        }
    }
    va_end(arguments);
    *text.at = '\0';
    return 0;
}

const char *isthmus_kernel_set(int index) {
    const Kernels *kernels = isth_kernels_available(index);
    return kernels ? kernels->name : NULL;
}

int isth_start(Handle *handle, const IsthmusSettings *settings) {
    if (settings)
        handle->settings = *settings;
    else
        isthmus_default_settings(&handle->settings);
    settings = &handle->settings;
    handle->most_threads = settings->threads;
    handle->budget = (Budget){.allocator = settings->allocator, .limit = settings->max_memory};
    handle->pool = (Pool){&handle->budget, NULL};
    handle->error = (IsthmusError){ISTHMUS_OK, ""};
    Context *context = &handle->context;
    *context = (Context){.settings = settings, .pool = &handle->pool, .error = &handle->error};
    const Kernels *kernels;
    for (int i = 0; (kernels = isth_kernels_available(i)) != NULL; i++)
        if (!settings->kernels || !strcmp(settings->kernels, kernels->name)) context->kernels = kernels;
    if (!context->kernels)
        return isth_fail(context, ISTHMUS_BAD_ARGUMENT, "this processor runs no kernel set named '%s'",
                         settings->kernels);
    if (settings->threads < 1) return isth_fail(context, ISTHMUS_BAD_ARGUMENT, "threads must be at least 1");
    if (!settings->allocator.allocate || !settings->allocator.release || !settings->inflate ||
        !settings->deflate || (settings->threads > 1 && !settings->parallel_for))
        return isth_fail(context, ISTHMUS_BAD_ARGUMENT,
                         "the settings lack a function: start from isthmus_default_settings");
    return 1;
}

int isth_out_of_memory(const Context *context) {
    const Budget *budget = context->pool->budget;
    if (counter_value(&budget->refusals))
        return isth_fail(context, ISTHMUS_OVER_LIMIT,
                         "the work needs more memory than the limit of %llu bytes",
                         (unsigned long long)budget->limit);
    return isth_fail(context, ISTHMUS_OUT_OF_MEMORY, "there is not enough memory");
}

int isth_check_memory(const Context *context, uint64_t needed) {
    const uint64_t limit = context->pool->budget->limit;
    if (!limit || needed <= limit) return 1;
    return isth_fail(context, ISTHMUS_OVER_LIMIT,
                     "the work needs %llu bytes of memory, over the limit of %llu bytes",
                     (unsigned long long)needed, (unsigned long long)limit);
}

IsthmusSettings isth_nested_settings(const Context *context) {
    const Budget *budget = context->pool->budget;
    const uint64_t held = (uint64_t)counter_value(&budget->held);
    IsthmusSettings settings = *context->settings;
    if (budget->limit) settings.max_memory = held < budget->limit ? budget->limit - held : 1;
    return settings;
}

int isth_fit_memory(Handle *handle, Estimate estimate, const void *argument) {
    const Context *context = &handle->context;
    if (!handle->budget.limit) return 1;
    int *threads = &handle->settings.threads;
    *threads = handle->most_threads;
    uint64_t needed = estimate(context, argument);
    while (needed > handle->budget.limit && *threads > 1 && !has_failed(context)) {
        *threads -= divide_up(*threads, 4);
        needed = estimate(context, argument);
    }
    return !has_failed(context) && isth_check_memory(context, needed);
}

void *isth_open_handle(size_t size, const IsthmusSettings *settings, IsthmusError *error) {
    Handle trial, *handle = NULL;
    if (isth_start(&trial, settings)) {
        handle = trial.budget.allocator.allocate(trial.budget.allocator.user, size);
        if (handle)
            isth_start(memset(handle, 0, size), &trial.settings);
        else
            isth_out_of_memory(&trial.context);
    }
    isth_finish(&trial, error);
    return handle;
}

void isth_close_handle(Handle *handle) {
    if (!handle) return;
    isth_pool_empty(&handle->pool);
    handle->budget.allocator.release(handle->budget.allocator.user, handle);
}

IsthmusStatus isth_finish(Handle *handle, IsthmusError *error) {
    const IsthmusStatus status = handle->error.status;
    if (error) *error = handle->error;
    handle->error = (IsthmusError){ISTHMUS_OK, ""};
    handle->budget.refusals = (Counter){0};
    handle->settings.threads = handle->most_threads;
    return status;
}

void *isth_allocate(const Context *context, uint64_t count, size_t size) {
    void *memory = isth_pool_allocate(context->pool, count, size);
    if (!memory) isth_out_of_memory(context);
    return memory;
}

void *isth_allocate_zeros(const Context *context, uint64_t count, size_t size) {
    void *memory = isth_allocate(context, count, size);
    return memory ? memset(memory, 0, (size_t)count * size) : NULL;
}

typedef struct Job {
    const Context *context;
    Task task;
    void *argument;
    IsthmusError *errors; /* one for each task, so that they share nothing; NULL on one thread */
    Counter failures;
} Job;

int isth_may_go_on(const Context *context) {
    const IsthmusSettings *settings = context->settings;
    int must_stop = settings->is_cancelled && settings->is_cancelled(settings->user);
    for (const Job *job = context->job; job; job = job->context->job)
        must_stop |= counter_value(&job->failures) > 0;
    return must_stop ? isth_fail(context, ISTHMUS_CANCELLED, "the work was cancelled") : 1;
}

static void run_task(void *argument, int index) {
    Job *job = argument;
    Pool pool;
    Context context = scope_in(job->context, &pool);
    context.job = job;
    if (job->errors) context.error = job->errors + index;
    if (isth_may_go_on(&context)) job->task(&context, job->argument, index);
    if (has_failed(&context)) counter_add(&job->failures, 1);
    isth_pool_empty(&pool);
}

/* A task that another's failure stopped says that it was cancelled, so any other report comes before that. */
static void report_cause(const Context *context, const IsthmusError *errors, int count) {
    const IsthmusError *cause = NULL;
    for (const IsthmusError *error = errors; error < errors + count; error++)
        if (error->status != ISTHMUS_OK && (!cause || cause->status == ISTHMUS_CANCELLED)) cause = error;
    if (cause && !has_failed(context)) *context->error = *cause;
}

int isth_parallel(const Context *context, int count, Task task, void *argument) {
    const IsthmusSettings *settings = context->settings;
    Job job = {.context = context, .task = task, .argument = argument};
    if (settings->threads == 1 || count <= 1) {
        for (int i = 0; i < count && !has_failed(context); i++) run_task(&job, i);
        return !has_failed(context);
    }
    job.errors = isth_allocate_zeros(context, (uint64_t)count, sizeof *job.errors);
    if (!job.errors) return 0;
    settings->parallel_for(settings->user, settings->threads, count, run_task, &job);
    report_cause(context, job.errors, count);
    release(context, job.errors);
    return !has_failed(context);
}
