/* Python's DEFLATE, signals and exceptions, in the library's terms. */
#include "module.h"

#include <time.h>

enum { WATCH_NANOSECONDS = 50 * 1000 * 1000 };

static int64_t now(void) {
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Lets Ctrl-C end a long call. Its exception waits on the calling thread until the library returns. */
static int is_cancelled(void *user) {
    Host *host = user;
    if (host->watches_signals && PyThread_get_thread_ident() == host->thread && !host->is_interrupted &&
        (uint64_t)(now() - host->last_watch) > WATCH_NANOSECONDS) {
        const PyGILState_STATE state = PyGILState_Ensure();
        host->is_interrupted = PyErr_Occurred() || PyErr_CheckSignals() < 0;
        PyGILState_Release(state);
        host->last_watch = now();
    }
    return host->is_interrupted;
}

/* Calls a function of isthmus.format.deflate, and copies its result. Returns the size, or -1. */
static Py_ssize_t call_deflate(const char *name, IsthmusBytes input, Py_ssize_t first, int second,
                               uint8_t *output, size_t capacity) {
    const PyGILState_STATE state = PyGILState_Ensure();
    PyObject *module = PyErr_Occurred() ? NULL : PyImport_ImportModule("isthmus.format.deflate");
    PyObject *result = module ? PyObject_CallMethod(module, name, second < 0 ? "Nn" : "Nni",
                                                    from_bytes(input), first, second)
                              : NULL;
    Py_ssize_t size = result && PyBytes_Check(result) ? PyBytes_Size(result) : -1;
    if (size > (Py_ssize_t)capacity) size = -1;
    if (size > 0) memcpy(output, PyBytes_AsString(result), (size_t)size);
    Py_XDECREF(result);
    Py_XDECREF(module);
    PyGILState_Release(state);
    return size;
}

static int inflate(void *user, IsthmusBytes stream, uint8_t *output, size_t size) {
    return call_deflate("inflate", stream, (Py_ssize_t)size, -1, output, size) == (Py_ssize_t)size;
}

static size_t deflate(void *user, IsthmusBytes input, int level, int runs_only, uint8_t *output,
                      size_t capacity) {
    const Py_ssize_t size = call_deflate("deflate", input, level, runs_only, output, capacity);
    return size < 0 ? 0 : (size_t)size;
}

int start_host(Host *host, PyObject *given) {
    memset(host, 0, sizeof *host);
    IsthmusSettings *settings = &host->settings;
    isthmus_default_settings(settings);
    settings->user = host;
    settings->is_cancelled = is_cancelled;
    settings->inflate = inflate;
    settings->deflate = deflate;
    if (!given) return 1;
    unsigned long long max_pixels, max_memory;
    PyObject *times, *counts;
    if (!PyArg_ParseTuple(given, "ziKKppOO", &settings->kernels, &settings->threads, &max_pixels, &max_memory,
                          &settings->texture, &host->watches_signals, &times, &counts))
        return 0;
    if (times != Py_None && !get_items(times, PyBUF_WRITABLE, 8, TIMED_KINDS, &host->times)) return 0;
    if (counts != Py_None && !get_items(counts, PyBUF_WRITABLE, 8, TABLES * COUNTED_SYMBOLS, &host->counts))
        return 0;
    settings->max_pixels = max_pixels;
    settings->max_memory = max_memory;
    host->probes = (Probes){host->times.buf ? now : NULL, host->times.buf, host->counts.buf};
    if (host->times.buf || host->counts.buf) settings->threads = 1;
    return 1;
}

void watch(Host *host, void *handle) {
    if (host->times.buf || host->counts.buf) attach_probes(handle, &host->probes);
}

void end_host(Host *host) {
    PyMem_Free((void *)host->settings.models);
    PyBuffer_Release(&host->times);
    PyBuffer_Release(&host->counts);
}

void enter(Host *host) {
    host->thread = PyThread_get_thread_ident();
    host->last_watch = now();
    host->is_interrupted = 0;
    host->state = PyEval_SaveThread();
}

int leave(Host *host, IsthmusStatus status) {
    PyEval_RestoreThread(host->state);
    return !PyErr_Occurred() && succeeded(status, &host->error);
}

int succeeded(IsthmusStatus status, const IsthmusError *error) {
    static const char *const NAMES[] = {[ISTHMUS_UNSUPPORTED] = "UnsupportedFormatError",
                                        [ISTHMUS_DAMAGED] = "DamagedFileError",
                                        [ISTHMUS_OVER_LIMIT] = "LimitError",
                                        [ISTHMUS_BAD_ARGUMENT] = "OptionError",
                                        [ISTHMUS_BAD_MODEL] = "ModelError"};
    if (status == ISTHMUS_OK) return 1;
    if (status > ISTHMUS_BAD_MODEL) {
        PyErr_SetString(PyExc_MemoryError, error->message);
        return 0;
    }
    PyObject *errors = PyImport_ImportModule("isthmus.errors");
    PyObject *type = errors ? PyObject_GetAttrString(errors, NAMES[status]) : NULL;
    if (type) PyErr_SetString(type, error->message);
    Py_XDECREF(type);
    Py_XDECREF(errors);
    return 0;
}
