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

static int read_metadata(Owner *owner, PyObject *fields, IsthmusMetadata *metadata) {
    uint32_t *xy = metadata->chromaticity, *cicp = metadata->cicp;
    PyObject *notes;
    if (!PyArg_ParseTuple(fields, "O&O&O&O!O&O&(I)(IIIIIIII)(IIII)(II)", to_bytes, &metadata->icc_profile,
                          to_bytes, &metadata->exif, to_bytes, &metadata->xmp, &PyTuple_Type, &notes,
                          to_bytes, &metadata->digest, to_bytes, &metadata->origin, &metadata->gamma, xy,
                          xy + 1, xy + 2, xy + 3, xy + 4, xy + 5, xy + 6, xy + 7, cicp, cicp + 1, cicp + 2,
                          cicp + 3, metadata->density, metadata->density + 1))
        return 0;
    metadata->note_count = (size_t)PyTuple_Size(notes);
    metadata->notes = owner->notes = PyMem_Calloc(metadata->note_count, sizeof *owner->notes);
    if (!owner->notes) return PyErr_NoMemory() != NULL;
    for (size_t i = 0; i < metadata->note_count; i++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(notes, (Py_ssize_t)i), "O&O&", to_bytes, &owner->notes[i].name,
                              to_bytes, &owner->notes[i].value))
            return 0;
    return 1;
}

static int get_picture(PyObject *array, int maximum, Py_buffer *view, IsthmusPicture *picture) {
    if (!get_items(array, 0, maximum > 255 ? 2 : 1, -1, view)) return 0;
    if (view->ndim != 3 || view->shape[0] > INT32_MAX || view->shape[1] > INT32_MAX || view->shape[2] > 4)
        return misuse("shape") != NULL;
    *picture = picture_of((int)view->shape[1], (int)view->shape[0], (int)view->shape[2], maximum);
    picture->samples = view->buf;
    return 1;
}

static int start_encoder(Owner *owner, PyObject *args) {
    IsthmusSource source = {0};
    PyObject *samples, *metadata, *settings;
    int maximum;
    Host *host = &owner->host;
    if (!PyArg_ParseTuple(args, "OiO&ppO!O!", &samples, &maximum, to_bytes, &source.palette, &source.as_rgb,
                          &source.drop_hidden, &PyTuple_Type, &metadata, &PyTuple_Type, &settings) ||
        !read_metadata(owner, metadata, &source.metadata) || !start_host(host, settings) ||
        !get_picture(samples, maximum, &owner->samples, &source.picture))
        return 0;
    return CALL(host, isthmus_encoder_open(&owner->encoder, &source, &host->settings, &host->error));
}

static PyObject *open_encoder(PyObject *self, PyObject *args) {
    Owner *owner = PyMem_Calloc(1, sizeof *owner);
    PyObject *capsule = owner ? PyCapsule_New(owner, NAME, close_encoder) : PyErr_NoMemory();
    if (!capsule) return PyMem_Free(owner), NULL;
    owner->arguments = Py_NewRef(args);
    if (!start_encoder(owner, args)) Py_CLEAR(capsule);
    return capsule;
}

static int to_owner(PyObject *capsule, void *result) {
    return (*(Owner **)result = PyCapsule_GetPointer(capsule, NAME)) != NULL;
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

static PyObject *overhead(PyObject *self, PyObject *capsule) {
    Owner *owner;
    size_t size;
    if (!to_owner(capsule, &owner) ||
        !CALL(&owner->host, isthmus_encoder_overhead(owner->encoder, &size, &owner->host.error)))
        return NULL;
    return PyLong_FromSize_t(size);
}

static PyObject *score(PyObject *self, PyObject *args) {
    PyObject *arrays[2], *settings, *result = NULL;
    Py_buffer views[2] = {{0}};
    IsthmusPicture original, decoded;
    Host host = {0};
    double value;
    if (PyArg_ParseTuple(args, "OOO!", arrays, arrays + 1, &PyTuple_Type, &settings) &&
        start_host(&host, settings) && get_picture(arrays[0], 255, views, &original) &&
        get_picture(arrays[1], 255, views + 1, &decoded) &&
        CALL(&host, isthmus_score(&value, &original, &decoded, &host.settings, &host.error)))
        result = PyFloat_FromDouble(value);
    for (int i = 0; i < 2; i++) PyBuffer_Release(views + i);
    end_host(&host);
    return result;
}

static PyObject *store_jpeg(PyObject *self, PyObject *args) {
    IsthmusJpeg jpeg;
    const IsthmusModel *model;
    IsthmusStoredJpeg *stored = NULL;
    PyObject *settings, *result = NULL;
    Host host = {0};
    if (PyArg_ParseTuple(args, "O&O&ppO&O!", to_bytes, &jpeg.file, to_bytes, &jpeg.digest, &jpeg.is_sideways,
                         &jpeg.is_stripped, to_model, &model, &PyTuple_Type, &settings) &&
        start_host(&host, settings) &&
        CALL(&host, isthmus_store_jpeg(&stored, &jpeg, model, &host.settings, &host.error)))
        result = Py_BuildValue("Nz", from_bytes(stored->file), stored->obstacle);
    isthmus_stored_jpeg_close(stored);
    end_host(&host);
    return result;
}

PyMethodDef ENCODER_METHODS[] = {{"open_encoder", open_encoder, METH_VARARGS, NULL},
                                 {"encode", encode, METH_VARARGS, NULL},
                                 {"chooses_graphics", chooses_graphics, METH_VARARGS, NULL},
                                 {"store_jpeg", store_jpeg, METH_VARARGS, NULL},
                                 {"score", score, METH_VARARGS, NULL},
                                 {"overhead", overhead, METH_O, NULL},
                                 {NULL, NULL, 0, NULL}};
