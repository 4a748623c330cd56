/* The library's rules that Python applies before it has a picture to code. */
#include "module.h"

static PyObject *none_if(int has_succeeded) { return has_succeeded ? Py_NewRef(Py_None) : NULL; }

static PyObject *check_size(PyObject *self, PyObject *args) {
    unsigned long long width, height, max_pixels;
    if (!PyArg_ParseTuple(args, "KKK", &width, &height, &max_pixels)) return NULL;
    IsthmusSettings settings;
    isthmus_default_settings(&settings);
    settings.max_pixels = max_pixels;
    IsthmusError error;
    return none_if(succeeded(isthmus_check_size(width, height, &settings, &error), &error));
}

static PyObject *check_metadata_size(PyObject *self, PyObject *args) {
    const char *name;
    unsigned long long size;
    if (!PyArg_ParseTuple(args, "sK", &name, &size)) return NULL;
    IsthmusError error;
    return none_if(succeeded(isthmus_check_metadata_size(name, size, &error), &error));
}

static PyObject *check_memory(PyObject *self, PyObject *args) {
    unsigned long long needed, limit;
    if (!PyArg_ParseTuple(args, "KK", &needed, &limit)) return NULL;
    Host host;
    Handle handle;
    start_host(&host, NULL);
    host.settings.max_memory = limit;
    if (isth_start(&handle, &host.settings)) isth_check_memory(&handle.context, needed);
    return none_if(succeeded(isth_finish(&handle, &host.error), &host.error));
}

static PyObject *is_neutral(PyObject *self, PyObject *args) {
    PyObject *array;
    int maximum;
    if (!PyArg_ParseTuple(args, "Oi", &array, &maximum)) return NULL;
    Py_buffer view = {0};
    IsthmusPicture picture;
    PyObject *result =
        get_picture(array, maximum, &view, &picture) ? PyBool_FromLong(isthmus_is_neutral(&picture)) : NULL;
    PyBuffer_Release(&view);
    return result;
}

static PyObject *strip_metadata(PyObject *self, PyObject *args) {
    PyObject *fields, *result = NULL;
    if (!PyArg_ParseTuple(args, "O!", &PyTuple_Type, &fields)) return NULL;
    IsthmusMetadata metadata = {0};
    IsthmusNote *notes = NULL;
    if (to_metadata(fields, &metadata, &notes)) {
        isthmus_strip_metadata(&metadata);
        result = from_metadata(&metadata);
    }
    PyMem_Free(notes);
    return result;
}

static PyObject *jpeg_segment(PyObject *self, PyObject *args) {
    Py_buffer view;
    Py_ssize_t from;
    if (!PyArg_ParseTuple(args, "y*n", &view, &from)) return NULL;
    size_t start, end;
    const IsthmusBytes jpeg = {view.buf, (size_t)view.len};
    const int marker = isthmus_jpeg_segment(jpeg, from < 0 ? jpeg.size : (size_t)from, &start, &end);
    PyBuffer_Release(&view);
    return Py_BuildValue("inn", marker, (Py_ssize_t)start, (Py_ssize_t)end);
}

static PyObject *jpeg_size(PyObject *self, PyObject *data) {
    IsthmusBytes jpeg;
    if (!to_bytes(data, &jpeg)) return NULL;
    int width, height;
    isthmus_jpeg_size(jpeg, &width, &height);
    return Py_BuildValue("ii", width, height);
}

PyMethodDef RULE_METHODS[] = {{"check_size", check_size, METH_VARARGS, NULL},
                              {"check_metadata_size", check_metadata_size, METH_VARARGS, NULL},
                              {"check_memory", check_memory, METH_VARARGS, NULL},
                              {"is_neutral", is_neutral, METH_VARARGS, NULL},
                              {"strip_metadata", strip_metadata, METH_VARARGS, NULL},
                              {"jpeg_segment", jpeg_segment, METH_VARARGS, NULL},
                              {"jpeg_size", jpeg_size, METH_O, NULL},
                              {NULL, NULL, 0, NULL}};
