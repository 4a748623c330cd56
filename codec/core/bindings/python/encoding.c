/* Encoders, as capsules. */
#include "module.h"

static const char NAME[] = "isthmus.Encoder";

typedef struct {
    Host host;
    IsthmusEncoder *encoder;
    PyObject *arguments; /* they hold the metadata and the settings */
    Py_buffer samples;
    IsthmusNote *notes;
} Owner;

static void close_encoder(PyObject *capsule) {
    Owner *owner = PyCapsule_GetPointer(capsule, NAME);
    isthmus_encoder_close(owner->encoder);
    end_host(&owner->host);
    PyBuffer_Release(&owner->samples);
    Py_XDECREF(owner->arguments);
    PyMem_Free(owner->notes);
    PyMem_Free(owner);
}

static int start_encoder(Owner *owner, PyObject *args) {
    IsthmusSource source = {.keep_depth = 1}; /* intake has reduced any other picture */
    PyObject *samples, *metadata, *settings;
    int maximum;
    Host *host = &owner->host;
    if (!PyArg_ParseTuple(args, "OiO&pppO!O!", &samples, &maximum, to_bytes, &source.palette, &source.as_rgb,
                          &source.drop_hidden, &source.is_linear, &PyTuple_Type, &metadata, &PyTuple_Type,
                          &settings))
        return 0;
    if (!to_metadata(metadata, &source.metadata, &owner->notes)) return 0;
    if (!start_host(host, settings)) return 0;
    if (!get_picture(samples, maximum, &owner->samples, &source.picture)) return 0;
    if (!CALL(host, isthmus_encoder_open(&owner->encoder, &source, &host->settings, &host->error))) return 0;
    watch(host, owner->encoder);
    return 1;
}

static PyObject *open_encoder(PyObject *self, PyObject *args) {
    Owner *owner = PyMem_Calloc(1, sizeof *owner);
    PyObject *capsule = owner ? PyCapsule_New(owner, NAME, close_encoder) : PyErr_NoMemory();
    if (!capsule) {
        PyMem_Free(owner);
        return NULL;
    }
    owner->arguments = Py_NewRef(args);
    if (!start_encoder(owner, args)) Py_CLEAR(capsule);
    return capsule;
}

static int to_owner(PyObject *capsule, void *result) {
    *(Owner **)result = PyCapsule_GetPointer(capsule, NAME);
    return !PyErr_Occurred();
}

static int read_options(PyObject *args, Owner **owner, IsthmusOptions *options) {
    int content = ISTHMUS_AUTO;
    isthmus_default_options(options);
    const int is_read = PyArg_ParseTuple(args, "O&O&idii", to_owner, owner, to_model, &options->model,
                                         &content, &options->quality, &options->step, &options->max_error);
    options->content = (IsthmusContent)content;
    return is_read;
}

static PyObject *chooses_graphics(PyObject *self, PyObject *args) {
    Owner *owner;
    IsthmusOptions options;
    IsthmusCoding coding;
    if (!read_options(args, &owner, &options) ||
        !CALL(&owner->host, isthmus_encoder_choose(owner->encoder, &options, &coding, &owner->host.error)))
        return NULL;
    return PyBool_FromLong(coding == ISTHMUS_CODING_GRAPHICS);
}

static PyObject *encode(PyObject *self, PyObject *args) {
    Owner *owner;
    IsthmusOptions options;
    IsthmusBytes file;
    if (!read_options(args, &owner, &options)) return NULL;
    return CALL(&owner->host, isthmus_encode(owner->encoder, &options, &file, &owner->host.error))
               ? from_bytes(file)
               : NULL;
}

static PyObject *overlay_size(PyObject *self, PyObject *args) {
    Owner *owner;
    IsthmusOptions options;
    size_t size;
    if (!read_options(args, &owner, &options) ||
        !CALL(&owner->host,
              isthmus_encoder_overlay_size(owner->encoder, &options, &size, &owner->host.error)))
        return NULL;
    return PyLong_FromSize_t(size);
}

static PyObject *overhead(PyObject *self, PyObject *capsule) {
    Owner *owner;
    size_t size;
    if (!to_owner(capsule, &owner) ||
        !CALL(&owner->host, isthmus_encoder_overhead(owner->encoder, &size, &owner->host.error)))
        return NULL;
    return PyLong_FromSize_t(size);
}

static PyObject *score(PyObject *self, PyObject *args) {
    PyObject *arrays[2], *settings;
    if (!PyArg_ParseTuple(args, "OOO!", arrays, arrays + 1, &PyTuple_Type, &settings)) return NULL;
    Py_buffer views[2] = {{0}};
    IsthmusPicture pictures[2];
    Host host;
    double value = 0;
    start_host(&host, settings);
    for (int i = 0; i < 2 && !PyErr_Occurred(); i++) get_picture(arrays[i], 255, views + i, pictures + i);
    if (!PyErr_Occurred())
        CALL(&host, isthmus_score(&value, pictures, pictures + 1, &host.settings, &host.error));
    for (int i = 0; i < 2; i++) PyBuffer_Release(views + i);
    end_host(&host);
    return PyErr_Occurred() ? NULL : PyFloat_FromDouble(value);
}

static PyObject *store_jpeg(PyObject *self, PyObject *args) {
    IsthmusJpeg jpeg = {0};
    const IsthmusModel *model;
    PyObject *settings;
    if (!PyArg_ParseTuple(args, "O&O&ppO&O!", to_bytes, &jpeg.file, to_bytes, &jpeg.digest, &jpeg.is_sideways,
                          &jpeg.is_stripped, to_model, &model, &PyTuple_Type, &settings))
        return NULL;
    Host host;
    IsthmusStoredJpeg *stored = NULL;
    if (start_host(&host, settings))
        CALL(&host, isthmus_store_jpeg(&stored, &jpeg, model, &host.settings, &host.error));
    PyObject *result =
        PyErr_Occurred() ? NULL : Py_BuildValue("Nz", from_bytes(stored->file), stored->obstacle);
    isthmus_stored_jpeg_close(stored);
    end_host(&host);
    return result;
}

static PyObject *memory_to_encode(PyObject *self, PyObject *args) {
    IsthmusSource source = {.keep_depth = 1};
    IsthmusPicture *shape = &source.picture;
    IsthmusOptions options;
    isthmus_default_options(&options);
    PyObject *settings;
    int content;
    if (!PyArg_ParseTuple(args, "(iiii)pO&iiO!", &shape->width, &shape->height, &shape->channels,
                          &shape->maximum, &source.drop_hidden, to_model, &options.model, &content,
                          &options.max_error, &PyTuple_Type, &settings))
        return NULL;
    options.content = (IsthmusContent)content;
    Host host;
    uint64_t bytes = 0;
    if (start_host(&host, settings))
        CALL(&host, isthmus_memory_to_encode(&bytes, &source, &options, &host.settings, &host.error));
    end_host(&host);
    return PyErr_Occurred() ? NULL : PyLong_FromUnsignedLongLong(bytes);
}

static PyObject *memory_to_store_jpeg(PyObject *self, PyObject *args) {
    IsthmusBytes file;
    PyObject *settings;
    if (!PyArg_ParseTuple(args, "O&O!", to_bytes, &file, &PyTuple_Type, &settings)) return NULL;
    Host host;
    uint64_t bytes = 0;
    if (start_host(&host, settings))
        CALL(&host, isthmus_memory_to_store_jpeg(&bytes, file, &host.settings, &host.error));
    end_host(&host);
    return PyErr_Occurred() ? NULL : PyLong_FromUnsignedLongLong(bytes);
}

static PyObject *memory_to_score(PyObject *self, PyObject *args) {
    int width, height;
    if (!PyArg_ParseTuple(args, "ii", &width, &height)) return NULL;
    return PyLong_FromUnsignedLongLong(isthmus_memory_to_score(width, height));
}

PyMethodDef ENCODER_METHODS[] = {{"open_encoder", open_encoder, METH_VARARGS, NULL},
                                 {"encode", encode, METH_VARARGS, NULL},
                                 {"chooses_graphics", chooses_graphics, METH_VARARGS, NULL},
                                 {"store_jpeg", store_jpeg, METH_VARARGS, NULL},
                                 {"score", score, METH_VARARGS, NULL},
                                 {"memory_to_encode", memory_to_encode, METH_VARARGS, NULL},
                                 {"memory_to_store_jpeg", memory_to_store_jpeg, METH_VARARGS, NULL},
                                 {"memory_to_score", memory_to_score, METH_VARARGS, NULL},
                                 {"overlay_size", overlay_size, METH_VARARGS, NULL},
                                 {"overhead", overhead, METH_O, NULL},
                                 {NULL, NULL, 0, NULL}};
