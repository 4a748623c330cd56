/* isthmus._range_coder: the Python binding of range_coder.h. _range_coder.pyi documents the calls. */
#ifndef Py_LIMITED_API
#define Py_LIMITED_API 0x030B0000
#endif
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdlib.h>
#include <string.h>

#include "base/range_coder.h"

#define CAPSULE_NAME "isthmus._range_coder.Tables"

enum { FIELD_COUNT, FIELD_OFFSET, FIELD_PRECISION, FIELD_HAS_ESCAPE, FIELDS };

/* Holds its own checked copy of the counts, which no Python thread can change while the GIL is released. */
typedef struct {
    Py_ssize_t count;
    RangeTable *tables;
    int32_t *cdfs;
} Tables;

typedef struct {
    Py_buffer view;
    int32_t *items;
    Py_ssize_t count;
} Integers;

static void *grow(void *owner, void *bytes, size_t used, size_t capacity) { return realloc(bytes, capacity); }

static int get_integers(PyObject *object, int flags, Integers *integers) {
    Py_buffer *view = &integers->view;
    if (PyObject_GetBuffer(object, view, flags | PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) < 0) return 0;
    int is_int32 = view->itemsize == 4 && (!strcmp(view->format, "i") || !strcmp(view->format, "l"));
    if (!is_int32 || (view->len && (uintptr_t)view->buf % 4)) {
        PyErr_SetString(PyExc_TypeError, "expected an aligned array of native int32");
        return 0;
    }
    integers->items = view->buf;
    integers->count = view->len / 4;
    return 1;
}

static void free_tables(Tables *set) {
    if (!set) return;
    free(set->tables);
    free(set->cdfs);
    free(set);
}

static void free_capsule(PyObject *capsule) { free_tables(PyCapsule_GetPointer(capsule, CAPSULE_NAME)); }

/* Fills in `table` from its fields and the `available` entries at `cdf`. Returns its fault, or NULL. */
static const char *read_table(RangeTable *table, const int32_t *fields, const int32_t *cdf,
                              Py_ssize_t available) {
    *table = (RangeTable){.cdf = cdf,
                          .count = fields[FIELD_COUNT],
                          .offset = fields[FIELD_OFFSET],
                          .precision = fields[FIELD_PRECISION],
                          .has_escape = fields[FIELD_HAS_ESCAPE] != 0};
    if (table->precision < 1 || table->precision > RANGE_MAX_PRECISION) return "a precision outside 1 to 16";
    if (table->count < 1 || table->count >= available || table->count > 1 << 24) return "a wrong length";
    if (table->offset > INT32_MAX - table->count) return "values beyond 32 bits";
    if (cdf[0] != 0 || cdf[table->count] != 1 << table->precision)
        return "counts that do not run from 0 to 2^precision";
    for (int32_t symbol = 0; symbol < table->count; symbol++) {
        if (cdf[symbol + 1] < cdf[symbol]) return "counts that fall";
        if (cdf[symbol + 1] - cdf[symbol] > cdf[table->mode + 1] - cdf[table->mode]) table->mode = symbol;
    }
    return NULL;
}

static PyObject *make_capsule(const Integers *cdfs, const Integers *fields) {
    if (!cdfs->count || !fields->count || fields->count % FIELDS)
        return PyErr_Format(PyExc_ValueError, "there are no whole tables");
    Tables *set = calloc(1, sizeof *set);
    if (set) {
        set->count = fields->count / FIELDS;
        set->tables = calloc((size_t)set->count, sizeof *set->tables);
        set->cdfs = calloc((size_t)cdfs->count, sizeof *set->cdfs);
    }
    if (!set || !set->tables || !set->cdfs) {
        free_tables(set);
        return PyErr_NoMemory();
    }
    memcpy(set->cdfs, cdfs->items, (size_t)cdfs->view.len);
    Py_ssize_t start = 0;
    for (Py_ssize_t index = 0; index < set->count; index++) {
        RangeTable *table = &set->tables[index];
        const char *fault =
            read_table(table, fields->items + index * FIELDS, set->cdfs + start, cdfs->count - start);
        if (fault) {
            free_tables(set);
            return PyErr_Format(PyExc_ValueError, "table %zd has %s", index, fault);
        }
        start += table->count + 1;
    }
    PyObject *capsule = PyCapsule_New(set, CAPSULE_NAME, free_capsule);
    if (!capsule) free_tables(set);
    return capsule;
}

static PyObject *prepare(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *cdfs_object, *fields_object, *result = NULL;
    Integers cdfs = {0}, fields = {0};
    if (PyArg_ParseTuple(arguments, "OO", &cdfs_object, &fields_object) &&
        get_integers(cdfs_object, 0, &cdfs) && get_integers(fields_object, 0, &fields))
        result = make_capsule(&cdfs, &fields);
    PyBuffer_Release(&cdfs.view);
    PyBuffer_Release(&fields.view);
    return result;
}

/* The arguments that encode and decode share. */
typedef struct {
    const Tables *set;
    Integers values, indexes;
    int is_indexed;
} Job;

static int open_job(Job *job, PyObject *capsule, PyObject *values, int value_flags, PyObject *indexes) {
    job->set = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    job->is_indexed = indexes != Py_None;
    if (!job->set || !get_integers(values, value_flags, &job->values)) return 0;
    if (!job->is_indexed) return 1;
    if (!get_integers(indexes, 0, &job->indexes)) return 0;
    if (job->indexes.count == job->values.count) return 1;
    PyErr_SetString(PyExc_ValueError, "there must be one index for each value");
    return 0;
}

static void close_job(Job *job) {
    PyBuffer_Release(&job->values.view);
    PyBuffer_Release(&job->indexes.view);
}

/* The table for value `position`, or NULL for a bad index. `channel` counts through the tables in turn. */
static inline const RangeTable *next_table(const Job *job, Py_ssize_t position, Py_ssize_t *channel) {
    if (*channel == job->set->count) *channel = 0;
    Py_ssize_t index = job->is_indexed ? job->indexes.items[position] : (*channel)++;
    return index >= 0 && index < job->set->count ? &job->set->tables[index] : NULL;
}

static PyObject *bad_index(Py_ssize_t position) {
    return PyErr_Format(PyExc_ValueError, "index %zd names no table", position);
}

static PyObject *run_encoder(const Job *job) {
    RangeEncoder encoder;
    Py_ssize_t position = 0, channel = 0;
    range_encoder_init(&encoder, grow, NULL);
    PyThreadState *thread = PyEval_SaveThread();
    for (; position < job->values.count; position++) {
        const RangeTable *table = next_table(job, position, &channel);
        if (table) range_encode(&encoder, table, job->values.items[position]);
        if (!table || encoder.failed) break;
    }
    range_encoder_finish(&encoder);
    PyEval_RestoreThread(thread);

    PyObject *result;
    if (encoder.failed == RANGE_OUT_OF_MEMORY)
        result = PyErr_NoMemory();
    else if (encoder.failed)
        result = PyErr_Format(PyExc_ValueError, "value %zd is beyond the reach of its table", position);
    else if (position < job->values.count)
        result = bad_index(position);
    else
        result = PyBytes_FromStringAndSize((const char *)encoder.bytes, (Py_ssize_t)encoder.size);
    free(encoder.bytes);
    return result;
}

static PyObject *run_decoder(const Job *job, const Py_buffer *data) {
    RangeDecoder decoder;
    Py_ssize_t position = 0, channel = 0;
    range_decoder_init(&decoder, data->buf, (size_t)data->len);
    PyThreadState *thread = PyEval_SaveThread();
    for (; position < job->values.count && !decoder.failed; position++) {
        const RangeTable *table = next_table(job, position, &channel);
        if (!table) break;
        job->values.items[position] = range_decode(&decoder, table);
    }
    PyEval_RestoreThread(thread);
    if (position < job->values.count && !decoder.failed) return bad_index(position);
    return PyBool_FromLong(range_decoder_finish(&decoder));
}

static PyObject *encode(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule, *values, *indexes;
    if (!PyArg_ParseTuple(arguments, "OOO", &capsule, &values, &indexes)) return NULL;
    Job job = {0};
    PyObject *result = open_job(&job, capsule, values, 0, indexes) ? run_encoder(&job) : NULL;
    close_job(&job);
    return result;
}

static PyObject *decode(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule, *values, *indexes;
    Py_buffer data;
    if (!PyArg_ParseTuple(arguments, "Oy*OO", &capsule, &data, &values, &indexes)) return NULL;
    Job job = {0};
    PyObject *result =
        open_job(&job, capsule, values, PyBUF_WRITABLE, indexes) ? run_decoder(&job, &data) : NULL;
    close_job(&job);
    PyBuffer_Release(&data);
    return result;
}

static PyMethodDef methods[] = {
    {"prepare", prepare, METH_VARARGS, "prepare(cdfs, fields) -> tables"},
    {"encode", encode, METH_VARARGS, "encode(tables, values, indexes) -> bytes"},
    {"decode", decode, METH_VARARGS, "decode(tables, data, values, indexes) -> bool"},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "isthmus._range_coder",
    .m_doc = "The range coder, over arrays of int32.",
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit__range_coder(void) { return PyModuleDef_Init(&definition); }
