/* Storers and restorers, as capsules. */
#include "module.h"

static const char NAME[] = "isthmus.Reversible";

enum { LONGEST_READ = 1 << 20 };

/* It has one of the two. */
typedef struct {
    Host host;
    IsthmusStorer *storer;
    IsthmusRestorer *restorer;
    PyObject *arguments; /* they hold the settings, the models and `read` */
    PyObject *read;
} Owner;

static void close_owner(PyObject *capsule) {
    Owner *owner = PyCapsule_GetPointer(capsule, NAME);
    isthmus_storer_close(owner->storer);
    isthmus_restorer_close(owner->restorer);
    end_host(&owner->host);
    Py_XDECREF(owner->arguments);
    PyMem_Free(owner);
}

static PyObject *open_owner(PyObject *args, int (*start)(Owner *owner, PyObject *args)) {
    Owner *owner = PyMem_Calloc(1, sizeof *owner);
    PyObject *capsule = owner ? PyCapsule_New(owner, NAME, close_owner) : PyErr_NoMemory();
    if (!capsule) {
        PyMem_Free(owner);
        return NULL;
    }
    owner->arguments = Py_NewRef(args);
    if (!start(owner, args)) Py_CLEAR(capsule);
    return capsule;
}

static int start_storer(Owner *owner, PyObject *args) {
    PyObject *fields, *settings;
    Host *host = &owner->host;
    if (!PyArg_ParseTuple(args, "O!O!", &PyTuple_Type, &fields, &PyTuple_Type, &settings)) return 0;
    IsthmusMetadata metadata = {0};
    IsthmusNote *notes = NULL;
    if (start_host(host, settings) && to_metadata(fields, &metadata, &notes))
        CALL(host, isthmus_storer_open(&owner->storer, &metadata, &host->settings, &host->error));
    PyMem_Free(notes);
    return !PyErr_Occurred();
}

static PyObject *open_storer(PyObject *self, PyObject *args) { return open_owner(args, start_storer); }

static int to_storer(PyObject *capsule, void *result) {
    const Owner *owner = *(Owner **)result = PyCapsule_GetPointer(capsule, NAME);
    return owner && owner->storer ? 1 : misuse("storer") != NULL;
}

static int read_piece(PyObject *args, Owner **owner, IsthmusPiece *piece, const IsthmusModel **model) {
    int kind = ISTHMUS_PIECE_BYTES;
    const int is_read = PyArg_ParseTuple(
        args, "O&O&(iiiiiiiiO&O&O&)O&", to_storer, owner, to_bytes, &piece->bytes, &kind, &piece->width,
        &piece->height, &piece->bands, &piece->bits, &piece->flags, &piece->padding, &piece->orientation,
        to_bytes, &piece->palette, to_bytes, &piece->key, to_bytes, &piece->tables, to_model, model);
    piece->kind = (IsthmusPieceKind)kind;
    return is_read;
}

static PyObject *add_piece(PyObject *self, PyObject *args) {
    Owner *owner;
    IsthmusPiece piece = {0};
    const IsthmusModel *model;
    IsthmusBytes middle;
    if (!read_piece(args, &owner, &piece, &model)) return NULL;
    Host *host = &owner->host;
    return CALL(host, isthmus_storer_add(owner->storer, &piece, model, &middle, &host->error))
               ? from_bytes(middle)
               : NULL;
}

static PyObject *memory_to_add(PyObject *self, PyObject *args) {
    Owner *owner;
    IsthmusPiece piece = {0};
    const IsthmusModel *model;
    uint64_t bytes;
    if (!read_piece(args, &owner, &piece, &model)) return NULL;
    Host *host = &owner->host;
    if (!CALL(host, isthmus_memory_to_add(owner->storer, &piece, model, &bytes, &host->error))) return NULL;
    return PyLong_FromUnsignedLongLong(bytes);
}

static PyObject *finish_storer(PyObject *self, PyObject *args) {
    Owner *owner;
    IsthmusBytes digest, start, end;
    if (!PyArg_ParseTuple(args, "O&O&", to_storer, &owner, to_bytes, &digest)) return NULL;
    Host *host = &owner->host;
    if (!CALL(host, isthmus_storer_finish(owner->storer, digest, &start, &end, &host->error))) return NULL;
    return Py_BuildValue("NN", from_bytes(start), from_bytes(end));
}

/* An exception ends the file, and waits on the calling thread until the library returns. */
static size_t call_read(void *user, void *buffer, size_t size) {
    const Owner *owner = user;
    const Py_ssize_t wanted = size < LONGEST_READ ? (Py_ssize_t)size : LONGEST_READ;
    const PyGILState_STATE state = PyGILState_Ensure();
    PyObject *result = PyErr_Occurred() ? NULL : PyObject_CallFunction(owner->read, "n", wanted);
    IsthmusBytes bytes = {0};
    if (result && to_bytes(result, &bytes) && bytes.size > (size_t)wanted) misuse("read gave too much");
    const size_t count = PyErr_Occurred() ? 0 : bytes.size;
    if (count) memcpy(buffer, bytes.data, count);
    Py_XDECREF(result);
    PyGILState_Release(state);
    return count;
}

static int start_restorer(Owner *owner, PyObject *args) {
    PyObject *models, *settings;
    Host *host = &owner->host;
    if (!PyArg_ParseTuple(args, "OO!O!", &owner->read, &PyTuple_Type, &models, &PyTuple_Type, &settings))
        return 0;
    if (!start_host(host, settings) || !lend_models(host, models)) return 0;
    return CALL(host,
                isthmus_restorer_open(&owner->restorer, call_read, owner, &host->settings, &host->error));
}

static PyObject *open_restorer(PyObject *self, PyObject *args) { return open_owner(args, start_restorer); }

static PyObject *next_piece(PyObject *self, PyObject *args) {
    PyObject *capsule;
    const IsthmusModel *model;
    IsthmusBytes piece;
    if (!PyArg_ParseTuple(args, "OO&", &capsule, to_model, &model)) return NULL;
    Owner *owner = PyCapsule_GetPointer(capsule, NAME);
    if (!owner || !owner->restorer) return misuse("restorer");
    Host *host = &owner->host;
    return CALL(host, isthmus_restorer_next(owner->restorer, model, &piece, &host->error)) ? from_bytes(piece)
                                                                                           : NULL;
}

PyMethodDef REVERSIBLE_METHODS[] = {{"open_storer", open_storer, METH_VARARGS, NULL},
                                    {"add_piece", add_piece, METH_VARARGS, NULL},
                                    {"memory_to_add", memory_to_add, METH_VARARGS, NULL},
                                    {"finish_storer", finish_storer, METH_VARARGS, NULL},
                                    {"open_restorer", open_restorer, METH_VARARGS, NULL},
                                    {"next_piece", next_piece, METH_VARARGS, NULL},
                                    {NULL, NULL, 0, NULL}};
