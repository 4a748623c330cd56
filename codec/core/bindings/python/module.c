/* isthmus._core: the module, and conversions that its parts share. */
#include "module.h"

PyObject *misuse(const char *what) {
    if (!PyErr_Occurred()) PyErr_Format(PyExc_ValueError, "bad argument to the core: %s", what);
    return NULL;
}

int get_items(PyObject *object, int flags, Py_ssize_t item_size, Py_ssize_t count, Py_buffer *view) {
    if (PyObject_GetBuffer(object, view, flags | PyBUF_C_CONTIGUOUS) < 0) return 0;
    if (view->itemsize == item_size && (count < 0 || view->len == count * item_size) &&
        (!view->len || (uintptr_t)view->buf % (uintptr_t)item_size == 0))
        return 1;
    PyBuffer_Release(view);
    return misuse("an array's type or size") != NULL;
}

int get_picture(PyObject *array, int maximum, Py_buffer *view, IsthmusPicture *picture) {
    if (!get_items(array, 0, maximum > 255 ? 2 : 1, -1, view)) return 0;
    if (view->ndim != 3 || view->shape[0] > INT32_MAX || view->shape[1] > INT32_MAX || view->shape[2] > 4)
        return misuse("shape") != NULL;
    *picture = picture_of((int)view->shape[1], (int)view->shape[0], (int)view->shape[2], maximum);
    picture->samples = view->buf;
    return 1;
}

PyObject *from_bytes(IsthmusBytes bytes) {
    return PyBytes_FromStringAndSize((const char *)bytes.data, (Py_ssize_t)bytes.size);
}

int to_bytes(PyObject *object, void *result) {
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(object, &data, &size) < 0) return 0;
    *(IsthmusBytes *)result = (IsthmusBytes){(const uint8_t *)data, (size_t)size};
    return 1;
}

static PyObject *kernel_sets(PyObject *self, PyObject *unused) {
    int count = 0;
    while (isthmus_kernel_set(count)) count++;
    PyObject *names = PyTuple_New(count);
    for (int i = 0; names && i < count; i++)
        PyTuple_SetItem(names, i, PyUnicode_FromString(isthmus_kernel_set(i)));
    return names;
}

static PyMethodDef METHODS[] = {{"kernel_sets", kernel_sets, METH_NOARGS, NULL}, {NULL, NULL, 0, NULL}};

static PyModuleDef MODULE = {PyModuleDef_HEAD_INIT, .m_name = "isthmus._core", .m_methods = METHODS};

#define CONSTANT(name) {#name, ISTHMUS_##name}

static const struct {
    const char *name;
    long value;
} CONSTANTS[] = {CONSTANT(FORMAT_VERSION),     CONSTANT(MAX_HEADER_BYTES),   CONSTANT(MAX_SIDE),
                 CONSTANT(DEFAULT_MAX_PIXELS), CONSTANT(MAX_METADATA_BYTES), CONSTANT(MAX_MODEL_BYTES),
                 CONSTANT(MAX_JPEG_BYTES),     CONSTANT(MAX_STEP),           CONSTANT(MAX_ERROR),
                 CONSTANT(MAX_PIECE_BYTES)};

static int fill(PyObject *module) {
    PyMethodDef *const parts[] = {MODEL_METHODS,      DECODER_METHODS, ENCODER_METHODS,
                                  REVERSIBLE_METHODS, RULE_METHODS,    PROBE_METHODS};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (PyModule_AddFunctions(module, parts[i]) < 0) return 0;
    for (size_t i = 0; i < sizeof CONSTANTS / sizeof *CONSTANTS; i++)
        if (PyModule_AddIntConstant(module, CONSTANTS[i].name, CONSTANTS[i].value) < 0) return 0;
    return PyModule_AddStringConstant(module, "VERSION", isthmus_version()) == 0;
}

PyMODINIT_FUNC PyInit__core(void) {
    PyObject *module = PyModule_Create(&MODULE);
    if (module && !fill(module)) Py_CLEAR(module);
    return module;
}
