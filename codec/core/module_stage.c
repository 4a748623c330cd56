/* A scheduled stage (codec/engine/schedule.py), from tuples to structures. */
#include "module.h"

enum { MAX_OPS = 512 };

static void read_op(Held **held, PyObject *tuple, Op *op) {
    PyObject *inputs, *weights, *paired, *biases, *slots, *guides;
    int kind;
    if (!PyArg_ParseTuple(tuple, "iiiipiO!OOOOO", &kind, &op->lead, &op->output, &op->add, &op->relu,
                          &op->shift, &PyTuple_Type, &inputs, &weights, &paired, &biases, &slots, &guides))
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
    op->pass.guides = hold_exactly(held, guides, 1, 0, slot_count);
    op->pass.slot_count = slot_count > CELL_SLOTS ? CELL_SLOTS + 1 : (int)slot_count;
    op->pass.shift = op->shift;
    if (weights == Py_None) return;
    op->weights = hold_any(held, weights, sizeof *op->weights, 0, &op->weight_count);
    if (paired != Py_None)
        op->paired_weights = hold_any(held, paired, sizeof *op->weights, 0, &op->paired_count);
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

PyObject *py_run_stage(PyObject *self, PyObject *args) {
    Stage stage = {0};
    PyObject *op_list, *tensor_list, *planes, *pixels, *nanoseconds;
    int first, last, has_memory = 1;
    if (!PyArg_ParseTuple(args, "O&O!O!Oi(iiiO&)OO&Oii", to_kernels, &stage.kernels, &PyTuple_Type, &op_list,
                          &PyTuple_Type, &tensor_list, &planes, &stage.side, &stage.step, &stage.step_feature,
                          &stage.change_limit, to_colour, &stage.colour, &pixels, to_coder, &stage.coder,
                          &nanoseconds, &first, &last))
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
