/* Models, as capsules. */
#include "module.h"

static const char NAME[] = "isthmus.Model";

static void close_model(PyObject *capsule) { isthmus_model_close(PyCapsule_GetPointer(capsule, NAME)); }

int to_model(PyObject *capsule, void *result) {
    *(IsthmusModel **)result = capsule == Py_None ? NULL : PyCapsule_GetPointer(capsule, NAME);
    return !PyErr_Occurred();
}

static PyObject *open_model(PyObject *self, PyObject *data) {
    IsthmusBytes file;
    Host host;
    IsthmusModel *model;
    if (!to_bytes(data, &file) || !start_host(&host, NULL) ||
        !CALL(&host, isthmus_model_open(&model, file.data, file.size, &host.settings, &host.error)))
        return NULL;
    PyObject *capsule = PyCapsule_New(model, NAME, close_model);
    if (!capsule) {
        isthmus_model_close(model);
        return NULL;
    }
    return Py_BuildValue("Nss", capsule, isthmus_model_id(model), isthmus_model_tune(model));
}

static PyObject *read_model_id(PyObject *self, PyObject *data) {
    IsthmusBytes file;
    Host host;
    char id[ISTHMUS_ID_SIZE];
    if (!to_bytes(data, &file) || !start_host(&host, NULL) ||
        !CALL(&host, isthmus_model_read_id(id, file.data, file.size, &host.settings, &host.error)))
        return NULL;
    return PyUnicode_FromString(id);
}

static PyObject *model_step(PyObject *self, PyObject *args) {
    const IsthmusModel *model;
    double quality;
    if (!PyArg_ParseTuple(args, "O&d", to_model, &model, &quality) || !model) return misuse("model");
    return PyLong_FromLong(isthmus_model_step(model, quality));
}

int lend_models(Host *host, PyObject *pairs) {
    const Py_ssize_t count = PyTuple_Size(pairs);
    IsthmusModelFile *files = PyMem_Calloc((size_t)count, sizeof *files);
    if (!files) return PyErr_NoMemory() != NULL;
    host->settings.models = files;
    host->settings.model_count = (int)count;
    for (Py_ssize_t i = 0; i < count; i++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, i), "yO&", &files[i].name, to_bytes, &files[i].file))
            return 0;
    return 1;
}

static PyObject *default_model(PyObject *self, PyObject *args) {
    const char *tune;
    PyObject *pairs;
    if (!PyArg_ParseTuple(args, "sO!", &tune, &PyTuple_Type, &pairs)) return NULL;
    Host host;
    start_host(&host, NULL);
    PyObject *index =
        lend_models(&host, pairs) ? PyLong_FromLong(isthmus_model_default(tune, &host.settings)) : NULL;
    end_host(&host);
    return index;
}

static PyObject *check_model(PyObject *self, PyObject *args) {
    const IsthmusModel *model;
    const char *id;
    PyObject *pairs;
    if (!PyArg_ParseTuple(args, "O&sO!", to_model, &model, &id, &PyTuple_Type, &pairs) || !model)
        return misuse("model");
    Host host;
    start_host(&host, NULL);
    if (lend_models(&host, pairs))
        succeeded(isthmus_model_check(model, id, &host.settings, &host.error), &host.error);
    end_host(&host);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

PyMethodDef MODEL_METHODS[] = {{"open_model", open_model, METH_O, NULL},
                               {"read_model_id", read_model_id, METH_O, NULL},
                               {"default_model", default_model, METH_VARARGS, NULL},
                               {"check_model", check_model, METH_VARARGS, NULL},
                               {"model_step", model_step, METH_VARARGS, NULL},
                               {NULL, NULL, 0, NULL}};
