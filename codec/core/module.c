/* The Python binding of the picture core; codec/_core.pyi documents each function. It checks every
 * buffer's type and shape, and releases the GIL for the work. */
#include "module.h"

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

static PyObject *py_to_planes(PyObject *self, PyObject *args) {
    const Kernels *kernels;
    PyObject *from, *to;
    Colour colour;
    int first, last;
    if (!PyArg_ParseTuple(args, "O&OOO&ii", to_kernels, &kernels, &from, &to, to_colour, &colour, &first,
                          &last))
        return NULL;
    Held *held = NULL;
    const Planes planes = hold_planes(&held, to);
    const Pixels pixels = hold_pixels(&held, from, &planes, 0);
    if (in_range(first, last, pixels.height)) {
        Py_BEGIN_ALLOW_THREADS
        pixels_to_planes(kernels, &pixels, &planes, colour, first, last);
        Py_END_ALLOW_THREADS
    }
    return finish_call(held);
}

static PyObject *py_to_pixels(PyObject *self, PyObject *args) {
    const Kernels *kernels;
    PyObject *from, *to;
    Colour colour;
    int step, level;
    if (!PyArg_ParseTuple(args, "O&OOO&ii", to_kernels, &kernels, &from, &to, to_colour, &colour, &step,
                          &level))
        return NULL;
    Held *held = NULL;
    const Planes planes = hold_planes(&held, from);
    const Pixels pixels = hold_pixels(&held, to, &planes, 1);
    if (in_range(0, step, MAX_STEP) && in_range(0, level, MAX_SHIFT)) {
        Py_BEGIN_ALLOW_THREADS
        planes_to_pixels(kernels, &planes, &pixels, colour, step, level);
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
    const Kernels *kernels;
    PyObject *objects[4];
    int row, quiet;
    if (!PyArg_ParseTuple(args, "O&OOiOiO", to_kernels, &kernels, objects, objects + 1, &row, objects + 2,
                          &quiet, objects + 3))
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
        trellis_search(kernels, values + start, classes + start, row, costs, quiet, nodes);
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
