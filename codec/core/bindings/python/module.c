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

#define ADD_CONSTANT(name) PyModule_AddIntConstant(module, #name, ISTHMUS_##name)

PyMODINIT_FUNC PyInit__core(void) {
    PyObject *module = PyModule_Create(&MODULE);
    if (module &&
        (PyModule_AddFunctions(module, MODEL_METHODS) || PyModule_AddFunctions(module, DECODER_METHODS) ||
         PyModule_AddFunctions(module, ENCODER_METHODS) || PyModule_AddFunctions(module, PROBE_METHODS) ||
         ADD_CONSTANT(FORMAT_VERSION) || ADD_CONSTANT(MAX_HEADER_BYTES) || ADD_CONSTANT(MAX_SIDE) ||
         ADD_CONSTANT(DEFAULT_MAX_PIXELS) || ADD_CONSTANT(MAX_METADATA_BYTES) ||
         ADD_CONSTANT(MAX_MODEL_BYTES) || ADD_CONSTANT(MAX_JPEG_BYTES) || ADD_CONSTANT(MAX_STEP) ||
         ADD_CONSTANT(MAX_ERROR)))
        Py_CLEAR(module);
    return module;
}
