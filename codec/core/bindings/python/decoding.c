/* Headers, and decoders as capsules. */
#include "module.h"

static const char NAME[] = "isthmus.Decoder";

typedef struct {
    Host host;
    IsthmusDecoder *decoder;
    PyObject *arguments; /* they hold the file's bytes, the models and the settings */
} Owner;

static PyObject *header_of(const IsthmusInfo *info) {
    const uint64_t *sizes = info->prefix_sizes;
    return Py_BuildValue("iiiiiiNNNsK(KKKKKK)", (int)info->coding, info->width, info->height, info->channels,
                         info->maximum, info->max_error, PyBool_FromLong(info->has_palette),
                         PyBool_FromLong(info->is_original), PyBool_FromLong(info->has_picture),
                         info->model_id, info->size, sizes[0], sizes[1], sizes[2], sizes[3], sizes[4],
                         sizes[5]);
}

static PyObject *read_header(PyObject *self, PyObject *data) {
    IsthmusBytes start;
    IsthmusInfo info;
    IsthmusError error;
    if (!to_bytes(data, &start) ||
        !succeeded(isthmus_read_header(&info, start.data, start.size, &error), &error))
        return NULL;
    return header_of(&info);
}

static void close_decoder(PyObject *capsule) {
    Owner *owner = PyCapsule_GetPointer(capsule, NAME);
    isthmus_decoder_close(owner->decoder);
    end_host(&owner->host);
    Py_XDECREF(owner->arguments);
    PyMem_Free(owner);
}

static PyObject *open_decoder(PyObject *self, PyObject *args) {
    IsthmusBytes file;
    int is_partial;
    PyObject *models, *settings;
    if (!PyArg_ParseTuple(args, "O&pO!O!", to_bytes, &file, &is_partial, &PyTuple_Type, &models,
                          &PyTuple_Type, &settings))
        return NULL;
    Owner *owner = PyMem_Calloc(1, sizeof *owner);
    PyObject *capsule = owner ? PyCapsule_New(owner, NAME, close_decoder) : PyErr_NoMemory();
    if (!capsule) {
        PyMem_Free(owner);
        return NULL;
    }
    owner->arguments = Py_NewRef(args);
    Host *host = &owner->host;
    if (!start_host(host, settings) || !lend_models(host, models) ||
        !CALL(host, isthmus_decoder_open(&owner->decoder, file.data, file.size,
                                         is_partial ? ISTHMUS_PARTIAL : 0, &host->settings, &host->error))) {
        Py_DECREF(capsule);
        return NULL;
    }
    watch(host, owner->decoder);
    const IsthmusInfo *info = isthmus_decoder_info(owner->decoder);
    return Py_BuildValue("NN(KKKKNiis)", capsule, header_of(info), info->icc_size, info->exif_size,
                         info->xmp_size, info->gain_map_size, from_bytes(info->palette), info->finest_scale,
                         info->finest_alpha_scale, info->missing);
}

static int to_owner(PyObject *capsule, void *result) {
    *(Owner **)result = PyCapsule_GetPointer(capsule, NAME);
    return !PyErr_Occurred();
}

static PyObject *read_metadata(PyObject *self, PyObject *capsule) {
    Owner *owner;
    IsthmusMetadata found;
    if (!to_owner(capsule, &owner) ||
        !CALL(&owner->host, isthmus_decoder_metadata(owner->decoder, &found, &owner->host.error)))
        return NULL;
    return from_metadata(&found);
}

static PyObject *decode(PyObject *self, PyObject *args) {
    Owner *owner;
    const IsthmusModel *model;
    int scale, channels, maximum;
    IsthmusPicture picture;
    if (!PyArg_ParseTuple(args, "O&O&iii", to_owner, &owner, to_model, &model, &scale, &channels, &maximum))
        return NULL;
    Host *host = &owner->host;
    if (!succeeded(isthmus_decoder_picture(owner->decoder, scale, &picture, &host->error), &host->error))
        return NULL;
    if (channels < 1 || channels > 4 || maximum > picture.maximum) return misuse("channels or maximum");
    picture = picture_of(picture.width, picture.height, channels, maximum);
    PyObject *samples = PyByteArray_FromStringAndSize(NULL, picture.stride * picture.height);
    if (!samples) return NULL;
    picture.samples = PyByteArray_AsString(samples);
    if (!CALL(host, isthmus_decode(owner->decoder, model, scale, &picture, &host->error))) Py_CLEAR(samples);
    return samples;
}

static PyObject *restore(PyObject *self, PyObject *args) {
    Owner *owner;
    const IsthmusModel *model;
    IsthmusBytes jpeg;
    if (!PyArg_ParseTuple(args, "O&O&", to_owner, &owner, to_model, &model) ||
        !CALL(&owner->host, isthmus_restore(owner->decoder, model, &jpeg, &owner->host.error)))
        return NULL;
    return from_bytes(jpeg);
}

static PyObject *memory_to_decode(PyObject *self, PyObject *args) {
    Owner *owner;
    const IsthmusModel *model;
    int scale;
    uint64_t bytes;
    if (!PyArg_ParseTuple(args, "O&O&i", to_owner, &owner, to_model, &model, &scale)) return NULL;
    Host *host = &owner->host;
    if (!CALL(host, isthmus_memory_to_decode(owner->decoder, model, scale, &bytes, &host->error)))
        return NULL;
    return PyLong_FromUnsignedLongLong(bytes);
}

static PyObject *memory_to_restore(PyObject *self, PyObject *capsule) {
    Owner *owner;
    uint64_t bytes;
    if (!to_owner(capsule, &owner)) return NULL;
    if (!CALL(&owner->host, isthmus_memory_to_restore(owner->decoder, &bytes, &owner->host.error)))
        return NULL;
    return PyLong_FromUnsignedLongLong(bytes);
}

static PyObject *restored_size(PyObject *self, PyObject *capsule) {
    Owner *owner;
    uint64_t size;
    if (!to_owner(capsule, &owner)) return NULL;
    if (!CALL(&owner->host, isthmus_restored_size(owner->decoder, &size, &owner->host.error))) return NULL;
    return PyLong_FromUnsignedLongLong(size);
}

static PyObject *strip(PyObject *self, PyObject *capsule) {
    Owner *owner;
    IsthmusBytes file;
    if (!to_owner(capsule, &owner) ||
        !CALL(&owner->host, isthmus_strip(owner->decoder, &file, &owner->host.error)))
        return NULL;
    return from_bytes(file);
}

PyMethodDef DECODER_METHODS[] = {{"read_header", read_header, METH_O, NULL},
                                 {"open_decoder", open_decoder, METH_VARARGS, NULL},
                                 {"read_metadata", read_metadata, METH_O, NULL},
                                 {"decode", decode, METH_VARARGS, NULL},
                                 {"restore", restore, METH_VARARGS, NULL},
                                 {"memory_to_decode", memory_to_decode, METH_VARARGS, NULL},
                                 {"memory_to_restore", memory_to_restore, METH_O, NULL},
                                 {"restored_size", restored_size, METH_O, NULL},
                                 {"strip", strip, METH_O, NULL},
                                 {NULL, NULL, 0, NULL}};
