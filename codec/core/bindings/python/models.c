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
    if (!capsule) return isthmus_model_close(model), NULL;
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

PyMethodDef MODEL_METHODS[] = {{"open_model", open_model, METH_O, NULL},
                               {"read_model_id", read_model_id, METH_O, NULL},
                               {"model_step", model_step, METH_VARARGS, NULL},
                               {NULL, NULL, 0, NULL}};
