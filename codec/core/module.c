/* The Python binding of the picture core; codec/_core.pyi documents each function. It checks every
 * buffer's type and shape, and releases the GIL for the work. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <string.h>

#include "stage.h"

enum { MAX_SIDE = 1 << 20, MAX_OPS = 512 };
static const char CODER_NAME[] = "isthmus.Coder";

/* ---- Buffers, held until the call ends. After an error, further requests return NULL. ---- */

typedef struct Held {
    Py_buffer view;
    struct Held *next;
} Held;

static PyObject *misuse(const char *what) {
    if (!PyErr_Occurred()) PyErr_Format(PyExc_ValueError, "bad argument to the core: %s", what);
    return NULL;
}

static const Py_buffer *hold(Held **list, PyObject *object, size_t item_size, int writable) {
    if (PyErr_Occurred()) return NULL;
    Held *held = PyMem_Malloc(sizeof *held);
    if (!held) return PyErr_NoMemory(), NULL;
    if (PyObject_GetBuffer(object, &held->view, PyBUF_C_CONTIGUOUS | (writable ? PyBUF_WRITABLE : 0))) {
        PyMem_Free(held);
        return NULL;
    }
    held->next = *list;
    *list = held;
    const int is_aligned = !held->view.len || (uintptr_t)held->view.buf % item_size == 0;
    if ((size_t)held->view.itemsize != item_size || !is_aligned) return misuse("item type"), NULL;
    return &held->view;
}

static void *hold_any(Held **list, PyObject *object, size_t item_size, int writable, size_t *count) {
    const Py_buffer *view = hold(list, object, item_size, writable);
    *count = view ? (size_t)view->len / item_size : 0;
    return view ? view->buf : NULL;
}

static void *hold_exactly(Held **list, PyObject *object, size_t item_size, int writable, size_t count) {
    size_t found;
    void *items = hold_any(list, object, item_size, writable, &found);
    return found == count ? items : misuse("length");
}

static void *hold_cube(Held **list, PyObject *object, size_t item_size, int writable, int shape[3]) {
    const Py_buffer *view = hold(list, object, item_size, writable);
    shape[0] = shape[1] = shape[2] = 0;
    if (!view || view->ndim != 3) return misuse("rank");
    for (int axis = 0; axis < 3; axis++) {
        if (view->shape[axis] < 1 || view->shape[axis] > MAX_SIDE) return misuse("shape");
        shape[axis] = (int)view->shape[axis];
    }
    return view->buf;
}

static Planes hold_planes(Held **list, PyObject *object) {
    int shape[3];
    int32_t *samples = hold_cube(list, object, sizeof *samples, 1, shape);
    if (shape[0] != 1 && shape[0] != 3) misuse("channels");
    return (Planes){samples, shape[0], shape[1], shape[2]};
}

static Pixels hold_pixels(Held **list, PyObject *object, const Planes *planes, int writable) {
    int shape[3];
    uint8_t *bytes = hold_cube(list, object, 1, writable, shape);
    if (shape[0] > planes->height || shape[1] > planes->width || shape[2] != planes->channels)
        misuse("pixels");
    return (Pixels){bytes, shape[0], shape[1]};
}

static int in_range(int first, int last, int end) {
    if (first < 0 || first > last || last > end) misuse("range");
    return !PyErr_Occurred();
}

static void release_all(Held *list) {
    for (Held *next; list; list = next) {
        next = list->next;
        PyBuffer_Release(&list->view);
        PyMem_Free(list);
    }
}

static PyObject *finish_call(Held *list) {
    release_all(list);
    if (PyErr_Occurred()) return NULL;
    Py_INCREF(Py_None); /* not Py_RETURN_NONE: newer headers omit the count that 3.11 needs */
    return Py_None;
}

/* ---- Kernel sets ---- */

static int to_kernels(PyObject *name, void *result) {
    const char *wanted = PyUnicode_AsUTF8AndSize(name, NULL);
    const Kernels *kernels;
    for (int index = 0; wanted && (kernels = kernels_available(index)) != NULL; index++)
        if (!strcmp(wanted, kernels->name)) return *(const Kernels **)result = kernels, 1;
    return misuse("kernel set"), 0;
}

static PyObject *py_kernel_sets(PyObject *self, PyObject *args) {
    const Kernels *simd = kernels_available(1);
    return Py_BuildValue(simd ? "(ss)" : "(s)", kernels_available(0)->name, simd ? simd->name : NULL);
}

static PyObject *py_peak(PyObject *self, PyObject *args) {
    const Kernels *kernels;
    int rounds;
    if (!PyArg_ParseTuple(args, "O&i", to_kernels, &kernels, &rounds)) return NULL;
    return PyLong_FromLongLong(kernels->peak ? kernels->peak(rounds) : 0);
}

/* ---- Transforms ---- */

static PyObject *py_to_planes(PyObject *self, PyObject *args) {
    PyObject *from, *to;
    int step, first, last;
    if (!PyArg_ParseTuple(args, "OOiii", &from, &to, &step, &first, &last)) return NULL;
    Held *held = NULL;
    const Planes planes = hold_planes(&held, to);
    const Pixels pixels = hold_pixels(&held, from, &planes, 0);
    if (in_range(0, step, MAX_STEP) && in_range(first, last, pixels.height)) {
        Py_BEGIN_ALLOW_THREADS
        pixels_to_planes(&pixels, &planes, step, first, last);
        Py_END_ALLOW_THREADS
    }
    return finish_call(held);
}

static PyObject *py_to_pixels(PyObject *self, PyObject *args) {
    const Kernels *kernels;
    PyObject *from, *to;
    int step, level;
    if (!PyArg_ParseTuple(args, "O&OOii", to_kernels, &kernels, &from, &to, &step, &level)) return NULL;
    Held *held = NULL;
    const Planes planes = hold_planes(&held, from);
    const Pixels pixels = hold_pixels(&held, to, &planes, 1);
    if (in_range(0, step, MAX_STEP) && in_range(0, level, MAX_SHIFT)) {
        Py_BEGIN_ALLOW_THREADS
        planes_to_pixels(kernels, &planes, &pixels, step, level, 0, pixels.height);
        Py_END_ALLOW_THREADS
    }
    return finish_call(held);
}

static PyObject *py_wavelet(PyObject *self, PyObject *args) {
    const Kernels *kernels;
    PyObject *array;
    int columns, inverse, first, last, has_memory = 1;
    if (!PyArg_ParseTuple(args, "O&Oppii", to_kernels, &kernels, &array, &columns, &inverse, &first, &last))
        return NULL;
    Held *held = NULL;
    const Planes planes = hold_planes(&held, array);
    if (planes.height % 2 || planes.width % 2) misuse("odd side");
    if (in_range(first, last, columns ? planes.width : planes.height)) {
        Py_BEGIN_ALLOW_THREADS
        if (columns)
            wavelet_columns(kernels, &planes, inverse, first, last);
        else
            has_memory = wavelet_rows(kernels, &planes, inverse, first, last);
        Py_END_ALLOW_THREADS
    }
    if (!has_memory) PyErr_NoMemory();
    return finish_call(held);
}

static PyObject *py_quantise_rows(PyObject *self, PyObject *args) {
    PyObject *objects[4];
    int row, quiet;
    if (!PyArg_ParseTuple(args, "OOiOiO", objects, objects + 1, &row, objects + 2, &quiet, objects + 3))
        return NULL;
    Held *held = NULL;
    size_t count;
    int32_t *values = hold_any(&held, objects[0], sizeof *values, 1, &count);
    const uint8_t *classes = hold_exactly(&held, objects[1], 1, 0, count);
    const uint16_t *costs =
        hold_exactly(&held, objects[2], sizeof *costs, 0, 2 * SCALE_CLASSES * COST_SYMBOLS);
    uint8_t *quantisers = hold_exactly(&held, objects[3], 1, 1, count);
    if (PyErr_Occurred() || row < 1 || count % (size_t)row) return misuse("row"), finish_call(held);
    for (size_t i = 0; i < count; i++) {
        if (classes[i] >= SCALE_CLASSES) return misuse("class"), finish_call(held);
        values[i] = clamp(values[i], -MAX_RESIDUAL, MAX_RESIDUAL);
    }
    TrellisNode *nodes = malloc((size_t)row * sizeof *nodes);
    if (!nodes) return PyErr_NoMemory(), finish_call(held);
    Py_BEGIN_ALLOW_THREADS
    for (size_t start = 0; start < count; start += (size_t)row) {
        trellis_search(values + start, classes + start, row, costs, quiet, nodes);
        int state = 0;
        for (size_t i = start; i < start + (size_t)row; i++) {
            quantisers[i] = (uint8_t)trellis_quantiser(state, classes[i], quiet);
            state = trellis_advance(state, values[i], classes[i], quiet);
            values[i] = trellis_point(values[i], quantisers[i]);
        }
    }
    Py_END_ALLOW_THREADS
    free(nodes);
    return finish_call(held);
}

/* ---- Coders ---- */

typedef struct {
    Coder coder;
    Held *held;
} OwnedCoder;

static void free_coder(PyObject *capsule) {
    OwnedCoder *owned = PyCapsule_GetPointer(capsule, CODER_NAME);
    for (int i = 0; i < MAX_STREAMS; i++) range_encoder_free(owned->coder.encoders + i);
    release_all(owned->held);
    PyMem_Free(owned);
}

static void read_tables(OwnedCoder *owned, PyObject *tables) {
    Coder *coder = &owned->coder;
    PyObject *objects[5];
    if (!PyArg_ParseTuple(tables, "OOOOOii", objects, objects + 1, objects + 2, objects + 3, objects + 4,
                          &coder->classes_per_shift, &coder->quiet))
        return;
    size_t left;
    const int32_t *cdf = hold_any(&owned->held, objects[0], sizeof *cdf, 0, &left);
    const int32_t *layout = hold_exactly(&owned->held, objects[1], sizeof *layout, 0, 2 * TABLES);
    const int16_t **curves[3] = {&coder->scale_classes, &coder->grid_classes, &coder->grids};
    for (int i = 0; i < 3; i++) {
        const int16_t *curve = hold_exactly(&owned->held, objects[2 + i], sizeof *curve, 0, CURVE_ENTRIES);
        if (PyErr_Occurred()) return;
        *curves[i] = curve - INT16_MIN;
    }
    int16_t least = INT16_MAX;
    for (int i = INT16_MIN; i <= INT16_MAX; i++) least = coder->grids[i] < least ? coder->grids[i] : least;
    if (!in_range(1, least, INT16_MAX) || !in_range(0, coder->classes_per_shift, INT16_MAX)) return;
    for (RangeTable *table = coder->tables; table < coder->tables + TABLES; table++, layout += 2) {
        *table = (RangeTable){cdf, layout[0], layout[1], 0, TABLE_PRECISION, 1};
        int is_sound = table->count > 1 && (size_t)table->count < left && cdf[0] == 0 &&
                       cdf[table->count] == 1 << TABLE_PRECISION && table->offset <= 0 &&
                       table->offset > 1 - table->count;
        for (int i = 0; is_sound && i < table->count; i++) is_sound = cdf[i] < cdf[i + 1];
        if (!is_sound) {
            misuse("table");
            return;
        }
        table->mode = -table->offset;
        cdf += table->count + 1, left -= (size_t)table->count + 1;
    }
    prepare_zero_steps(coder);
}

static PyObject *new_coder(PyObject *tables, Py_ssize_t stream_count, OwnedCoder **owned) {
    if (stream_count < 1 || stream_count > MAX_STREAMS) return misuse("stream count");
    if ((*owned = PyMem_Calloc(1, sizeof **owned)) == NULL) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(*owned, CODER_NAME, free_coder);
    if (!capsule) return PyMem_Free(*owned), NULL;
    (*owned)->coder.stream_count = (int)stream_count;
    read_tables(*owned, tables);
    return capsule;
}

static PyObject *unless_failed(PyObject *result) {
    if (PyErr_Occurred()) Py_CLEAR(result);
    return result;
}

static PyObject *py_new_encoder(PyObject *self, PyObject *args) {
    PyObject *tables, *costs, *counts, *capsule;
    Py_ssize_t stream_count;
    OwnedCoder *owned = NULL;
    if (!PyArg_ParseTuple(args, "O!nOO", &PyTuple_Type, &tables, &stream_count, &costs, &counts)) return NULL;
    if ((capsule = new_coder(tables, stream_count, &owned)) == NULL) return NULL;
    owned->coder.costs =
        hold_exactly(&owned->held, costs, sizeof(uint16_t), 0, 2 * SCALE_CLASSES * COST_SYMBOLS);
    if (counts != Py_None)
        owned->coder.counts =
            hold_exactly(&owned->held, counts, sizeof(int64_t), 1, TABLES * COUNTED_SYMBOLS);
    for (int i = 0; i < stream_count; i++) range_encoder_init(owned->coder.encoders + i);
    return unless_failed(capsule);
}

static PyObject *py_new_decoder(PyObject *self, PyObject *args) {
    PyObject *tables, *streams, *capsule;
    OwnedCoder *owned = NULL;
    if (!PyArg_ParseTuple(args, "O!O!", &PyTuple_Type, &tables, &PyTuple_Type, &streams)) return NULL;
    if ((capsule = new_coder(tables, PyTuple_Size(streams), &owned)) == NULL) return NULL;
    for (int i = 0; i < owned->coder.stream_count; i++) {
        size_t size;
        const uint8_t *bytes = hold_any(&owned->held, PyTuple_GetItem(streams, i), 1, 0, &size);
        range_decoder_init(owned->coder.decoders + i, bytes, size);
    }
    return unless_failed(capsule);
}

static int to_coder(PyObject *capsule, void *result) {
    OwnedCoder *owned = capsule == Py_None ? NULL : PyCapsule_GetPointer(capsule, CODER_NAME);
    *(Coder **)result = owned ? &owned->coder : NULL;
    return !PyErr_Occurred();
}

static PyObject *py_finish_encoder(PyObject *self, PyObject *capsule) {
    Coder *coder;
    if (!to_coder(capsule, &coder) || !coder || !coder->costs) return misuse("encoder");
    PyObject *streams = PyList_New(coder->stream_count);
    unsigned long long error = 0;
    for (int i = 0; !PyErr_Occurred() && i < coder->stream_count; i++) {
        RangeEncoder *encoder = coder->encoders + i;
        range_encoder_finish(encoder);
        PyObject *bytes = encoder->failed
                              ? PyErr_NoMemory() /* every value has a code */
                              : PyBytes_FromStringAndSize((char *)encoder->bytes, (Py_ssize_t)encoder->size);
        if (bytes) PyList_SetItem(streams, i, bytes);
        range_encoder_free(encoder);
        error += coder->errors[i];
    }
    return unless_failed(streams) ? Py_BuildValue("NK", streams, error) : NULL;
}

static PyObject *py_finish_decoder(PyObject *self, PyObject *capsule) {
    Coder *coder;
    if (!to_coder(capsule, &coder) || !coder || coder->costs) return misuse("decoder");
    int is_whole = 1;
    for (int i = 0; i < coder->stream_count; i++) is_whole &= range_decoder_finish(coder->decoders + i);
    return PyBool_FromLong(is_whole);
}

static PyObject *py_code_low_band(PyObject *self, PyObject *args) {
    Coder *coder;
    PyObject *array;
    if (!PyArg_ParseTuple(args, "O&O", to_coder, &coder, &array) || !coder) return misuse("coder");
    Held *held = NULL;
    const Planes values = hold_planes(&held, array);
    if (!PyErr_Occurred()) {
        Py_BEGIN_ALLOW_THREADS
        code_low_band(coder, &values);
        Py_END_ALLOW_THREADS
    }
    return finish_call(held);
}

/* ---- Stages ---- */

static void read_op(Held **held, PyObject *tuple, Op *op) {
    PyObject *inputs, *weights, *biases, *slots;
    int kind;
    if (!PyArg_ParseTuple(tuple, "iiiipiO!OOO", &kind, &op->lead, &op->output, &op->add, &op->relu,
                          &op->shift, &PyTuple_Type, &inputs, &weights, &biases, &slots))
        return;
    if (!in_range(0, kind, OP_KINDS - 1) || PyTuple_Size(inputs) > MAX_INPUTS) {
        misuse("op");
        return;
    }
    op->kind = (OpKind)kind;
    for (Input *input = op->inputs; op->input_count < PyTuple_Size(inputs); input++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(inputs, op->input_count++), "iii", &input->tensor, &input->size,
                              &input->pairs))
            return;
    size_t slot_count;
    op->pass.slots = hold_any(held, slots, 1, 0, &slot_count);
    op->pass.slot_count = slot_count > CELL_SLOTS ? CELL_SLOTS + 1 : (int)slot_count;
    op->pass.shift = op->shift;
    if (weights == Py_None) return;
    op->weights = hold_any(held, weights, sizeof *op->weights, 0, &op->weight_count);
    op->biases = hold_any(held, biases, sizeof *op->biases, 0, &op->bias_count);
}

/* A whole tensor is an array; a ring is (rows, stride). */
static void read_tensor(Held **held, PyObject *object, int cells, Tensor *tensor) {
    if (PyTuple_Check(object)) {
        tensor->cells = cells;
        PyArg_ParseTuple(object, "ii", &tensor->rows, &tensor->stride);
        return;
    }
    int shape[3];
    int16_t *values = hold_cube(held, object, sizeof *values, 1, shape);
    *tensor = (Tensor){values, shape[0], shape[1] - 2, shape[2]};
    if (tensor->cells < 1) misuse("tensor");
}

static PyObject *py_run_stage(PyObject *self, PyObject *args) {
    Stage stage = {0};
    PyObject *op_list, *tensor_list, *planes, *pixels, *nanoseconds;
    int first, last, has_memory = 1;
    if (!PyArg_ParseTuple(args, "O&O!O!Oi(iii)OO&Oii", to_kernels, &stage.kernels, &PyTuple_Type, &op_list,
                          &PyTuple_Type, &tensor_list, &planes, &stage.side, &stage.step, &stage.step_feature,
                          &stage.change_limit, &pixels, to_coder, &stage.coder, &nanoseconds, &first, &last))
        return NULL;
    if (PyTuple_Size(op_list) > MAX_OPS || PyTuple_Size(tensor_list) > 2 * MAX_OPS || stage.side < 1)
        return misuse("stage");
    Held *held = NULL;
    stage.op_count = (int)PyTuple_Size(op_list), stage.tensor_count = (int)PyTuple_Size(tensor_list);
    Op *ops = PyMem_Calloc((size_t)stage.op_count, sizeof *ops);
    stage.ops = ops;
    stage.tensors = PyMem_Calloc((size_t)stage.tensor_count, sizeof *stage.tensors);
    if (!ops || !stage.tensors) PyErr_NoMemory();
    stage.planes = hold_planes(&held, planes);
    if (pixels != Py_None) stage.pixels = hold_pixels(&held, pixels, &stage.planes, 1);
    if (nanoseconds != Py_None)
        stage.nanoseconds = hold_exactly(&held, nanoseconds, sizeof(int64_t), 1, OP_KINDS);
    for (int i = 0; !PyErr_Occurred() && i < stage.op_count; i++)
        read_op(&held, PyTuple_GetItem(op_list, i), ops + i);
    for (int i = 0; !PyErr_Occurred() && i < stage.tensor_count; i++)
        read_tensor(&held, PyTuple_GetItem(tensor_list, i), stage_cells(&stage), stage.tensors + i);
    if (in_range(first, last, stage_rows(&stage)) && stage_is_sound(&stage)) {
        Py_BEGIN_ALLOW_THREADS
        has_memory = run_stage(&stage, first, last);
        Py_END_ALLOW_THREADS
    } else {
        misuse("stage");
    }
    if (!has_memory) PyErr_NoMemory();
    PyMem_Free(stage.tensors);
    PyMem_Free(ops);
    return finish_call(held);
}

static PyMethodDef METHODS[] = {{"kernel_sets", py_kernel_sets, METH_NOARGS, NULL},
                                {"peak", py_peak, METH_VARARGS, NULL},
                                {"to_planes", py_to_planes, METH_VARARGS, NULL},
                                {"to_pixels", py_to_pixels, METH_VARARGS, NULL},
                                {"wavelet", py_wavelet, METH_VARARGS, NULL},
                                {"quantise_rows", py_quantise_rows, METH_VARARGS, NULL},
                                {"new_encoder", py_new_encoder, METH_VARARGS, NULL},
                                {"new_decoder", py_new_decoder, METH_VARARGS, NULL},
                                {"finish_encoder", py_finish_encoder, METH_O, NULL},
                                {"finish_decoder", py_finish_decoder, METH_O, NULL},
                                {"code_low_band", py_code_low_band, METH_VARARGS, NULL},
                                {"run_stage", py_run_stage, METH_VARARGS, NULL},
                                {NULL, NULL, 0, NULL}};

static PyModuleDef MODULE = {PyModuleDef_HEAD_INIT, .m_name = "isthmus._core", .m_methods = METHODS};

PyMODINIT_FUNC PyInit__core(void) { return PyModule_Create(&MODULE); }
