/* What the parts of isthmus._core share. _core.pyi documents the calls. */
#ifndef ISTHMUS_MODULE_H
#define ISTHMUS_MODULE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <string.h>

#include "isthmus.h"
#include "probes.h"

/* What Python lends the library. It must not move while a handle has its settings. */
typedef struct {
    IsthmusSettings settings;
    IsthmusError error;
    PyThreadState *state;
    unsigned long thread; /* that made the call */
    int watches_signals;
    int64_t last_watch;
    volatile int is_interrupted;
    Probes probes;
    Py_buffer times, counts;
} Host;

/* `settings` is a Settings tuple, which must outlive the host; or NULL. */
int start_host(Host *host, PyObject *settings);
/* Gives an encoder or a decoder the probes that the settings asked for, if any. */
void watch(Host *host, void *handle);
/* Lends the host a tuple of (name, file) pairs, which must outlive it. */
int lend_models(Host *host, PyObject *pairs);
void end_host(Host *host);

/* Around each long call of the library. `leave` returns 0 if it has raised an exception. */
void enter(Host *host);
int leave(Host *host, IsthmusStatus status);
int succeeded(IsthmusStatus status, const IsthmusError *error);

#define CALL(host, call) (enter(host), leave(host, call))

PyObject *misuse(const char *what);
/* A C-contiguous, aligned buffer of items of this size; `count` is -1 for any number. */
int get_items(PyObject *object, int flags, Py_ssize_t item_size, Py_ssize_t count, Py_buffer *view);
/* From an array of [height, width, channels]. The caller releases `view`, which starts as zeros, in any case.
 */
int get_picture(PyObject *array, int maximum, Py_buffer *view, IsthmusPicture *picture);
PyObject *from_bytes(IsthmusBytes bytes);
/* It points into `fields`, and into `*notes`, which the caller frees with PyMem_Free in any case. */
int to_metadata(PyObject *fields, IsthmusMetadata *metadata, IsthmusNote **notes);
PyObject *from_metadata(const IsthmusMetadata *metadata);

/* Converters for PyArg_ParseTuple. The first takes only `bytes`, which cannot change or move. */
int to_bytes(PyObject *object, void *result);
int to_model(PyObject *capsule, void *result);

extern PyMethodDef MODEL_METHODS[], DECODER_METHODS[], ENCODER_METHODS[], REVERSIBLE_METHODS[],
    RULE_METHODS[], PROBE_METHODS[];

#endif
