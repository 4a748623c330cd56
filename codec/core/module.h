/* What the parts of the Python binding share. */
#ifndef ISTHMUS_MODULE_H
#define ISTHMUS_MODULE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <string.h>

#include "stage.h"

typedef struct Held {
    Py_buffer view;
    struct Held *next;
} Held;

/* module_arguments.c. Buffers are held until the call ends. After an error, further requests return NULL.
 * The to_ functions are converters for PyArg_ParseTuple. */
PyObject *misuse(const char *what);
void *hold_any(Held **list, PyObject *object, size_t item_size, int writable, size_t *count);
void *hold_exactly(Held **list, PyObject *object, size_t item_size, int writable, size_t count);
void *hold_cube(Held **list, PyObject *object, size_t item_size, int writable, int shape[3]);
Planes hold_planes(Held **list, PyObject *object);
Pixels hold_pixels(Held **list, PyObject *object, const Planes *planes, int writable);
int in_range(int first, int last, int end);
void release_all(Held *list);
PyObject *finish_call(Held *list);
int to_kernels(PyObject *name, void *result);
int to_colour(PyObject *array, void *result);

/* module_coders.c */
PyObject *py_new_encoder(PyObject *self, PyObject *args);
PyObject *py_new_decoder(PyObject *self, PyObject *args);
int to_coder(PyObject *capsule, void *result);
PyObject *py_finish_encoder(PyObject *self, PyObject *capsule);
PyObject *py_finish_decoder(PyObject *self, PyObject *capsule);
PyObject *py_code_low_band(PyObject *self, PyObject *args);

/* module_stage.c */
PyObject *py_run_stage(PyObject *self, PyObject *args);

#endif
