/* Python objects to checked C values. */
#include "module.h"

enum { MAX_SIDE = 1 << 20 };

PyObject *misuse(const char *what) {
    if (!PyErr_Occurred()) PyErr_Format(PyExc_ValueError, "bad argument to the core: %s", what);
    return NULL;
}

static const Py_buffer *hold(Held **list, PyObject *object, size_t item_size, int writable) {
    if (PyErr_Occurred()) return NULL;
    Held *held = PyMem_Malloc(sizeof *held);
    if (!held) return PyErr_NoMemory(), NULL;
    if (PyObject_GetBuffer(object, &held->view, PyBUF_C_CONTIGUOUS | (writable ? PyBUF_WRITABLE : 0))) {
        PyMem_Free(held);
        return NULL;
    }
    held->next = *list;
    *list = held;
    const int is_aligned = !held->view.len || (uintptr_t)held->view.buf % item_size == 0;
    if ((size_t)held->view.itemsize != item_size || !is_aligned) return misuse("item type"), NULL;
    return &held->view;
}

void *hold_any(Held **list, PyObject *object, size_t item_size, int writable, size_t *count) {
    const Py_buffer *view = hold(list, object, item_size, writable);
    *count = view ? (size_t)view->len / item_size : 0;
    return view ? view->buf : NULL;
}

void *hold_exactly(Held **list, PyObject *object, size_t item_size, int writable, size_t count) {
    size_t found;
    void *items = hold_any(list, object, item_size, writable, &found);
    return found == count ? items : misuse("length");
}

void *hold_cube(Held **list, PyObject *object, size_t item_size, int writable, int shape[3]) {
    const Py_buffer *view = hold(list, object, item_size, writable);
    shape[0] = shape[1] = shape[2] = 0;
    if (!view || view->ndim != 3) return misuse("rank");
    for (int axis = 0; axis < 3; axis++) {
        if (view->shape[axis] < 1 || view->shape[axis] > MAX_SIDE) return misuse("shape");
        shape[axis] = (int)view->shape[axis];
    }
    return view->buf;
}

Planes hold_planes(Held **list, PyObject *object) {
    int shape[3];
    int32_t *samples = hold_cube(list, object, sizeof *samples, 1, shape);
    if (shape[0] != 1 && shape[0] != 3) misuse("channels");
    return (Planes){samples, shape[0], shape[1], shape[2]};
}

Pixels hold_pixels(Held **list, PyObject *object, const Planes *planes, int writable) {
    int shape[3];
    uint8_t *bytes = hold_cube(list, object, 1, writable, shape);
    if (shape[0] > planes->height || shape[1] > planes->width || shape[2] != planes->channels)
        misuse("pixels");
    return (Pixels){bytes, shape[0], shape[1]};
}

int in_range(int first, int last, int end) {
    if (first < 0 || first > last || last > end) misuse("range");
    return !PyErr_Occurred();
}

void release_all(Held *list) {
    for (Held *next; list; list = next) {
        next = list->next;
        PyBuffer_Release(&list->view);
        PyMem_Free(list);
    }
}

PyObject *finish_call(Held *list) {
    release_all(list);
    if (PyErr_Occurred()) return NULL;
    Py_INCREF(Py_None); /* not Py_RETURN_NONE: newer headers omit the count that 3.11 needs */
    return Py_None;
}

int to_kernels(PyObject *name, void *result) {
    const char *wanted = PyUnicode_AsUTF8AndSize(name, NULL);
    const Kernels *kernels;
    for (int index = 0; wanted && (kernels = kernels_available(index)) != NULL; index++)
        if (!strcmp(wanted, kernels->name)) return *(const Kernels **)result = kernels, 1;
    return misuse("kernel set"), 0;
}

int to_colour(PyObject *array, void *result) {
    Held *held = NULL;
    const int32_t *factors = hold_exactly(&held, array, sizeof *factors, 0, 9);
    if (factors) memcpy(result, factors, sizeof(Colour));
    release_all(held);
    return factors != NULL;
}
