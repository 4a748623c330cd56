/* The calls that reach past isthmus.h, for training and benchmarks. */
#include "module.h"

#include "graphics/graphics.h"
#include "graphics/mixer.h"
#include "jpeg/jpeg.h"
#include "lossless/examples.h"
#include "photo/texture_map.h"

static int to_kernels(PyObject *name, void *result) {
    const Kernels *kernels;
    for (int i = 0; PyUnicode_Check(name) && (kernels = isth_kernels_available(i)) != NULL; i++)
        if (PyUnicode_CompareWithASCIIString(name, kernels->name) == 0) {
            *(const Kernels **)result = kernels;
            return 1;
        }
    return misuse("kernel set") != NULL;
}

static PyObject *peak(PyObject *self, PyObject *args) {
    const Kernels *kernels;
    long long rounds;
    if (!PyArg_ParseTuple(args, "O&L", to_kernels, &kernels, &rounds)) return NULL;
    return PyLong_FromLongLong(kernels->peak ? kernels->peak(rounds) : 0);
}

static PyObject *timed_kinds(PyObject *self, PyObject *unused) {
    PyObject *names = PyTuple_New(TIMED_KINDS);
    for (int i = 0; names && i < TIMED_KINDS; i++)
        PyTuple_SetItem(names, i, PyUnicode_FromString(i < OP_KINDS ? isth_op_names[i] : "wavelet"));
    return names;
}

static PyObject *multiply_adds(PyObject *self, PyObject *args) {
    const IsthmusModel *model;
    int is_encoding, is_paired;
    if (!PyArg_ParseTuple(args, "O&pp", to_model, &model, &is_encoding, &is_paired) || !model ||
        model->coding != ISTHMUS_CODING_PHOTO)
        return misuse("model");
    return PyFloat_FromDouble(isth_multiply_adds(model, is_encoding, is_paired));
}

static PyObject *model_digests(PyObject *self, PyObject *data) {
    IsthmusBytes bytes;
    Host host;
    Handle handle;
    ModelFile file;
    char texts[2][ISTHMUS_ID_SIZE];
    if (!to_bytes(data, &bytes) || !start_host(&host, NULL)) return NULL;
    if (isth_start(&handle, &host.settings) && isth_read_tensors(&handle.context, bytes, &file))
        for (int is_id = 0; is_id < 2; is_id++) {
            uint8_t digest[ID_BYTES];
            isth_model_digest(&file, is_id, digest);
            isth_id_as_text(texts[is_id], digest);
        }
    isth_pool_empty(&handle.pool);
    return succeeded(isth_finish(&handle, &host.error), &host.error) ? Py_BuildValue("ss", texts[1], texts[0])
                                                                     : NULL;
}

static void search_rows(const Kernels *kernels, int32_t *values, const uint8_t *classes, size_t count,
                        int row, const uint16_t *costs, int quiet, uint8_t *quantisers, TrellisNode *nodes) {
    for (size_t i = 0; i < count; i++) values[i] = clamp(values[i], -MAX_RESIDUAL, MAX_RESIDUAL);
    for (size_t start = 0; start < count; start += (size_t)row) {
        isth_trellis_search(kernels, values + start, classes + start, row, costs, quiet, nodes);
        int state = 0;
        for (size_t i = start; i < start + (size_t)row; i++) {
            quantisers[i] = (uint8_t)trellis_quantiser(state, classes[i], quiet);
            state = trellis_advance(state, values[i], classes[i], quiet);
            values[i] = trellis_point(values[i], quantisers[i]);
        }
    }
}

static PyObject *quantise_rows(PyObject *self, PyObject *args) {
    enum { VALUES, CLASSES, COSTS, QUANTISERS, ARRAYS };
    const Kernels *kernels;
    PyObject *objects[ARRAYS];
    Py_buffer views[ARRAYS] = {{0}};
    int row, quiet;
    int fits = PyArg_ParseTuple(args, "O&OOiOiO", to_kernels, &kernels, objects + VALUES, objects + CLASSES,
                                &row, objects + COSTS, &quiet, objects + QUANTISERS) &&
               get_items(objects[CLASSES], 0, 1, -1, views + CLASSES);
    const Py_ssize_t count = views[CLASSES].len;
    const uint8_t *classes = views[CLASSES].buf;
    fits = fits && row > 0 && count % row == 0 &&
           get_items(objects[VALUES], PyBUF_WRITABLE, 4, count, views + VALUES) &&
           get_items(objects[COSTS], 0, 2, 2 * SCALE_CLASSES * COST_SYMBOLS, views + COSTS) &&
           get_items(objects[QUANTISERS], PyBUF_WRITABLE, 1, count, views + QUANTISERS);
    for (Py_ssize_t i = 0; fits && i < count; i++) fits = classes[i] < SCALE_CLASSES;
    TrellisNode *nodes = fits ? PyMem_Calloc((size_t)row, sizeof *nodes) : NULL;
    if (nodes) {
        Py_BEGIN_ALLOW_THREADS
        search_rows(kernels, views[VALUES].buf, classes, (size_t)count, row, views[COSTS].buf, quiet,
                    views[QUANTISERS].buf, nodes);
        Py_END_ALLOW_THREADS
    }
    PyObject *result = nodes ? Py_NewRef(Py_None) : fits ? PyErr_NoMemory() : misuse("row or class");
    PyMem_Free(nodes);
    for (int i = 0; i < ARRAYS; i++) PyBuffer_Release(views + i);
    return result;
}

static IsthmusStatus find_examples(Host *host, const IsthmusModel *model, const Picture *picture, int bound,
                                   Example *examples) {
    Handle handle;
    if (isth_start(&handle, &host->settings) && isth_check_picture(&handle.context, picture))
        isth_lossless_examples(&handle.context, model, picture, bound, examples);
    isth_pool_empty(&handle.pool);
    return isth_finish(&handle, &host->error);
}

static PyObject *lossless_examples(PyObject *self, PyObject *args) {
    const IsthmusModel *model;
    PyObject *object, *examples = NULL;
    Py_buffer view;
    Host host;
    int bound;
    if (!PyArg_ParseTuple(args, "O&Oi", to_model, &model, &object, &bound) || !start_host(&host, NULL) ||
        !get_items(object, 0, 2, -1, &view))
        return NULL;
    if (!model || model->coding != ISTHMUS_CODING_LOSSLESS || bound < 0 || bound > ISTHMUS_MAX_ERROR ||
        view.ndim != 3 || view.len > 1 << 24 || (view.shape[2] != 1 && view.shape[2] != 3)) {
        misuse("model, shape or bound");
    } else if ((examples = PyBytes_FromStringAndSize(NULL, view.len / 2 * (Py_ssize_t)sizeof(Example)))) {
        Picture picture = picture_of((int)view.shape[1], (int)view.shape[0], (int)view.shape[2], 65535);
        void *into = PyBytes_AsString(examples);
        picture.samples = view.buf;
        if (!CALL(&host, find_examples(&host, model, &picture, bound, into))) Py_CLEAR(examples);
    }
    PyBuffer_Release(&view);
    return examples;
}

static PyObject *jpeg_examples(PyObject *self, PyObject *args) {
    const IsthmusModel *model;
    IsthmusBytes file;
    Host host;
    Handle handle;
    int draw;
    if (!PyArg_ParseTuple(args, "O&O&i", to_model, &model, to_bytes, &file, &draw) ||
        !start_host(&host, NULL))
        return NULL;
    if (!model || model->coding != ISTHMUS_CODING_JPEG || draw < 0 || draw > 1 << 30)
        return misuse("model or draw");
    Writer examples = {.context = &handle.context};
    if (isth_start(&handle, &host.settings)) isth_jpeg_examples(&examples, model, file, draw);
    PyObject *result =
        succeeded(isth_finish(&handle, &host.error), &host.error) ? from_bytes(written(&examples)) : NULL;
    isth_pool_empty(&handle.pool);
    return result;
}

static PyObject *texture_map(PyObject *self, PyObject *data) {
    IsthmusBytes file;
    Host host;
    Handle handle;
    Container container;
    Blocks map = {0};
    if (!to_bytes(data, &file) || !start_host(&host, NULL)) return NULL;
    if (isth_start(&handle, &host.settings) && isth_read_container(&handle.context, file, 0, &container))
        isth_read_texture_map(&handle.context, &container, &map);
    const Bytes marks = {map.marks, (size_t)map.rows * (size_t)map.columns};
    PyObject *result = succeeded(isth_finish(&handle, &host.error), &host.error) ? from_bytes(marks) : NULL;
    isth_pool_empty(&handle.pool);
    return result;
}

static PyObject *graphics_weights(PyObject *self, PyObject *unused) {
    return from_bytes((IsthmusBytes){(const uint8_t *)isth_graphics_weights, sizeof isth_graphics_weights});
}

static IsthmusStatus learn(Host *host, const Picture *picture, int bound, int32_t *weights, size_t *size) {
    Handle handle;
    if (isth_start(&handle, &host->settings) && isth_check_picture(&handle.context, picture))
        isth_learn_graphics(&handle.context, picture, bound, weights, size);
    isth_pool_empty(&handle.pool);
    return isth_finish(&handle, &host->error);
}

static PyObject *learn_graphics(PyObject *self, PyObject *args) {
    enum { MOST_BYTES = 1 << 24 };
    PyObject *samples, *weights;
    int bound;
    if (!PyArg_ParseTuple(args, "OiO", &samples, &bound, &weights)) return NULL;
    Py_buffer views[2] = {{0}};
    Picture picture;
    Host host;
    size_t size = 0;
    start_host(&host, NULL);
    if (get_picture(samples, 255, views, &picture)) get_items(weights, PyBUF_WRITABLE, 4, WEIGHTS, views + 1);
    if (bound < 0 || bound > ISTHMUS_MAX_ERROR || views[0].len > MOST_BYTES) misuse("size or bound");
    if (!PyErr_Occurred()) CALL(&host, learn(&host, &picture, bound, views[1].buf, &size));
    for (int i = 0; i < 2; i++) PyBuffer_Release(views + i);
    return PyErr_Occurred() ? NULL : PyLong_FromSize_t(size);
}

PyMethodDef PROBE_METHODS[] = {{"graphics_weights", graphics_weights, METH_NOARGS, NULL},
                               {"learn_graphics", learn_graphics, METH_VARARGS, NULL},
                               {"texture_map", texture_map, METH_O, NULL},
                               {"jpeg_examples", jpeg_examples, METH_VARARGS, NULL},
                               {"lossless_examples", lossless_examples, METH_VARARGS, NULL},
                               {"peak", peak, METH_VARARGS, NULL},
                               {"timed_kinds", timed_kinds, METH_NOARGS, NULL},
                               {"multiply_adds", multiply_adds, METH_VARARGS, NULL},
                               {"model_digests", model_digests, METH_O, NULL},
                               {"quantise_rows", quantise_rows, METH_VARARGS, NULL},
                               {NULL, NULL, 0, NULL}};
