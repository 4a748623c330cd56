/* A level's encoder or decoder, as a capsule that keeps its tables and streams alive. */
#include "module.h"

static const char CODER_NAME[] = "isthmus.Coder";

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
    if (!PyArg_ParseTuple(tables, "OOOOOiii", objects, objects + 1, objects + 2, objects + 3, objects + 4,
                          &coder->classes_per_shift, &coder->quiet, &coder->silent))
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
    if (!in_range(coder->silent, coder->quiet, SCALE_CLASSES)) return;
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
        coder->zeros[table - coder->tables] =
            (Zero){(uint16_t)cdf[table->mode], (uint16_t)cdf[table->mode + 1]};
        cdf += table->count + 1, left -= (size_t)table->count + 1;
    }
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

PyObject *py_new_encoder(PyObject *self, PyObject *args) {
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

PyObject *py_new_decoder(PyObject *self, PyObject *args) {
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

int to_coder(PyObject *capsule, void *result) {
    OwnedCoder *owned = capsule == Py_None ? NULL : PyCapsule_GetPointer(capsule, CODER_NAME);
    *(Coder **)result = owned ? &owned->coder : NULL;
    return !PyErr_Occurred();
}

PyObject *py_finish_encoder(PyObject *self, PyObject *capsule) {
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

PyObject *py_finish_decoder(PyObject *self, PyObject *capsule) {
    Coder *coder;
    if (!to_coder(capsule, &coder) || !coder || coder->costs) return misuse("decoder");
    int is_whole = 1;
    for (int i = 0; i < coder->stream_count; i++) is_whole &= range_decoder_finish(coder->decoders + i);
    return PyBool_FromLong(is_whole);
}

PyObject *py_code_low_band(PyObject *self, PyObject *args) {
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
