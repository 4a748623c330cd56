#include "stage.h"

#include <string.h>
#include <time.h>

typedef struct {
    const int16_t *zeros; /* stands for the rows above and below the picture */
    void *scratch;
    SlopeMemory *slope_memory;
} Workspace;

static size_t row_values(const Tensor *tensor) {
    return ((size_t)tensor->cells + 2) * (size_t)tensor->stride;
}

static int16_t *first_cell(const Tensor *tensor, int y) {
    return tensor->values + (size_t)(y % tensor->rows) * row_values(tensor) + tensor->stride;
}

static int16_t *row_of(const Stage *stage, int tensor, int y) {
    return tensor == NO_TENSOR ? NULL : first_cell(stage->tensors + tensor, y);
}

static const int16_t *row_or_zeros(const Stage *stage, const Tensor *tensor, int y, const int16_t *zeros) {
    return y < 0 || y >= stage_rows(stage) ? zeros + tensor->stride : first_cell(tensor, y);
}

static int total_pairs(const Op *op) {
    int pairs = 0;
    for (int i = 0; i < op->input_count; i++)
        pairs += op->inputs[i].size * op->inputs[i].size * op->inputs[i].pairs;
    return pairs;
}

static void gather_inputs(const Stage *stage, const Op *op, int y, const int16_t *zeros, Window *windows) {
    for (int i = 0; i < op->input_count; i++) {
        const Input *input = op->inputs + i;
        const Tensor *tensor = stage->tensors + input->tensor;
        windows[i] = (Window){{NULL}, input->size, tensor->stride, input->pairs};
        for (int row = 0; row < input->size; row++)
            windows[i].rows[row] = row_or_zeros(stage, tensor, y + row - input->size / 2, zeros);
    }
}

static int gather_spans(const Window *windows, int window_count, Span *spans) {
    int count = 0;
    for (const Window *window = windows; window < windows + window_count; window++) {
        const int reach = window->size / 2, stride = window->stride;
        const int run = 2 * window->pairs == stride ? window->size : 1; /* with no padding, cells join up */
        for (int row = 0; row < window->size; row++)
            for (int x = -reach; x <= reach; x += run)
                spans[count++] = (Span){window->rows[row] + x * stride, stride, run * window->pairs};
    }
    return count;
}

static void convolve_row(const Stage *stage, const Op *op, int y, const Workspace *workspace) {
    Window windows[MAX_INPUTS];
    Span spans[9 * MAX_INPUTS];
    gather_inputs(stage, op, op->kind == OP_UPSAMPLE ? y / 2 : y, workspace->zeros, windows);
    const int stride = stage->tensors[op->output].stride;
    ConvolutionRow row = {.spans = spans,
                          .span_count = gather_spans(windows, op->input_count, spans),
                          .windows = windows,
                          .window_count = op->input_count,
                          .scratch = workspace->scratch,
                          .pairs = total_pairs(op),
                          .tiles = stride / TILE,
                          .cells = stage_cells(stage),
                          .weights = op->weights,
                          .biases = op->biases,
                          .relu = op->relu,
                          .output = row_of(stage, op->output, y)};
    if (op->kind == OP_UPSAMPLE) {
        /* A parent cell gives two cells of this row. An odd last one lands on the border, which is cleared.
         */
        const int skipped = (y & 1) * 2 * stride;
        row.tiles *= 2, row.cells = (row.cells + 1) / 2;
        row.weights += (ptrdiff_t)skipped * 2 * row.pairs, row.biases += skipped;
    } else {
        row.paired_weights = op->paired_weights;
        row.add = row_of(stage, op->add, y);
    }
    stage->kernels->convolve(&row);
    memset(row.output + (ptrdiff_t)stage_cells(stage) * stride, 0, (size_t)stride * sizeof *row.output);
}

static void run_op(const Stage *stage, const Op *op, int y, const Workspace *workspace) {
    if (op->kind == OP_CONV || op->kind == OP_UPSAMPLE) {
        convolve_row(stage, op, y, workspace);
        return;
    }
    int16_t *output = row_of(stage, op->output, y);
    const Tensor *source = op->input_count ? stage->tensors + op->inputs[0].tensor : NULL;
    const int16_t *input = source ? first_cell(source, y) : NULL;
    const int stride = source ? source->stride : 0;
    switch (op->kind) {
    case OP_CONTRAST: contrast_row(stage, op->shift, y, output, workspace->scratch); break;
    case OP_TONE: tone_row(stage, op->shift, y, output); break;
    case OP_DETAILS: details_row(stage, op->shift, y, output, workspace->scratch); break;
    case OP_SLOPES: {
        const int16_t *const rows[3] = {row_or_zeros(stage, source, y - 1, workspace->zeros), input,
                                        row_or_zeros(stage, source, y + 1, workspace->zeros)};
        slopes_row(op, y, rows, stage_cells(stage), output, workspace->slope_memory);
        break;
    }
    case OP_CODE:
        code_pass_row(stage->kernels, stage->coder, &op->pass, &stage->planes, y, input, stride, output,
                      workspace->scratch);
        break;
    case OP_ADJUST: adjust_row(stage, y, input, stride, workspace->scratch); break;
    case OP_EMIT: emit_row(stage, y, input, stride, workspace->scratch); break;
    default: memcpy(output - stride, input - stride, row_values(source) * sizeof *input);
    }
}

static int64_t now(void) {
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static void run_rows(const Stage *stage, int first, int last, int longest_lead, const Workspace *workspace) {
    for (int row = first - 2 * longest_lead; row < last; row++)
        for (const Op *op = stage->ops; op < stage->ops + stage->op_count; op++) {
            const int y = row + op->lead;
            if (y < first - op->lead || y < 0 || y >= stage_rows(stage)) continue;
            const int64_t start = stage->nanoseconds ? now() : 0;
            run_op(stage, op, y, workspace);
            if (stage->nanoseconds) stage->nanoseconds[op->kind] += now() - start;
        }
}

int run_stage(Stage *stage, int first, int last) {
    enum { LINE = 32 }; /* values: rings start on a cache line, so that no store straddles two */
    size_t widest = 0, rings = LINE, scratch_size = 8 * (size_t)stage->planes.width * sizeof(int32_t) + 64;
    int longest_lead = 0;
    for (const Tensor *tensor = stage->tensors; tensor < stage->tensors + stage->tensor_count; tensor++) {
        if (row_values(tensor) > widest) widest = row_values(tensor);
        if (!tensor->values) rings += (size_t)tensor->rows * row_values(tensor) + LINE;
    }
    for (const Op *op = stage->ops; op < stage->ops + stage->op_count; op++) {
        const size_t needed = op->kind == OP_CONV
                                  ? PAIRED_SCRATCH * ((size_t)total_pairs(op) + TILE) * sizeof(int16_t)
                                  : pass_scratch_size(&op->pass, stage_cells(stage));
        if (needed > scratch_size) scratch_size = needed;
        if (op->lead > longest_lead) longest_lead = op->lead;
    }
    int16_t *memory = calloc(widest + rings, sizeof *memory);
    const Workspace workspace = {memory, malloc(scratch_size),
                                 calloc(1, slope_memory_size(stage_cells(stage)))};
    const int has_memory = memory && workspace.scratch && workspace.slope_memory;
    if (has_memory) {
        int16_t *next = memory + widest;
        for (Tensor *tensor = stage->tensors; tensor < stage->tensors + stage->tensor_count; tensor++)
            if (!tensor->values) {
                tensor->values = next + (0 - (uintptr_t)next / sizeof *next) % LINE;
                next = tensor->values + (size_t)tensor->rows * row_values(tensor);
            }
        run_rows(stage, first, last, longest_lead, &workspace);
    }
    free(workspace.slope_memory);
    free(workspace.scratch);
    free(memory);
    return has_memory;
}

/* ---- Soundness: the model's loader checks meaning; this checks only what memory safety needs. ---- */

/* The tensor's stride; 0 if it does not exist or does not span `cells`. */
static int stride_of(const Stage *stage, int index, int cells, int exactly) {
    if (index < 0 || index >= stage->tensor_count) return 0;
    const Tensor *tensor = stage->tensors + index;
    return (exactly ? tensor->cells == cells : tensor->cells >= cells) ? tensor->stride : 0;
}

static int convolution_is_sound(const Stage *stage, const Op *op, int stride) {
    const int cells = stage_cells(stage), upsamples = op->kind == OP_UPSAMPLE;
    const size_t outputs = (size_t)stride * (upsamples ? 4 : 1);
    if (!stride || stride % TILE || !op->input_count) return 0;
    size_t paired = 0;
    for (const Input *input = op->inputs; input < op->inputs + op->input_count; input++) {
        paired += (size_t)(input->size == 3 ? 12 : 2) * (size_t)input->pairs;
        const int given = stride_of(stage, input->tensor, upsamples ? (cells + 1) / 2 : cells, !upsamples);
        if (input->pairs < 1 || input->pairs > given / 2 || (input->size != 1 && input->size != 3)) return 0;
    }
    if (op->add != NO_TENSOR && stride_of(stage, op->add, cells, 1) != stride) return 0;
    if (op->paired_weights && op->paired_count != outputs * 2 * paired) return 0;
    return op->bias_count == outputs && op->weight_count == outputs * 2 * (size_t)total_pairs(op);
}

static int op_is_sound(const Stage *stage, const Op *op) {
    const int cells = stage_cells(stage), slots = op->pass.slot_count, has_bands = stage->side == 4;
    if (op->lead < 0 || op->lead > MAX_LEAD || op->shift < 0 || op->shift > MAX_SHIFT || slots > CELL_SLOTS)
        return 0;
    const int output = stride_of(stage, op->output, cells, 1);
    if (op->kind == OP_CONV || op->kind == OP_UPSAMPLE) return convolution_is_sound(stage, op, output);
    const int input = op->input_count ? stride_of(stage, op->inputs[0].tensor, cells, 1) : 0;
    if ((op->input_count && !input) || (op->output != NO_TENSOR && !output)) return 0;
    for (int i = 0; i < slots; i++)
        if (op->pass.slots[i] >= CELL_SLOTS || op->pass.guides[i] > op->pass.slots[i] % 3) return 0;
    switch (op->kind) {
    case OP_CONTRAST: return output == LOW_SLOTS;
    case OP_TONE: return output == 4;
    case OP_DETAILS: return has_bands && output == CELL_SLOTS - LOW_SLOTS;
    case OP_SLOPES: return input == LOW_SLOTS && output == FITTED_SLOPES;
    case OP_CODE:
        return has_bands && stage->coder && !op->lead && slots && output == 2 * slots &&
               input >= 3 * slots + HEAD_SLOPES;
    case OP_ADJUST: return has_bands && input >= CELL_SLOTS;
    case OP_EMIT: return !has_bands && stage->pixels.bytes && input >= LOW_SLOTS;
    case OP_KEEP: return input && input == output && op->inputs[0].tensor != op->output;
    default: return 0;
    }
}

int stage_is_sound(const Stage *stage) {
    if ((stage->side != 2 && stage->side != 4) || stage->planes.height % stage->side ||
        stage->planes.width % stage->side)
        return 0;
    if (stage->step < 0 || stage->step > MAX_STEP || stage->change_limit < 0) return 0;
    for (const Tensor *tensor = stage->tensors; tensor < stage->tensors + stage->tensor_count; tensor++) {
        if (tensor->rows < 1 || tensor->stride < 1 || tensor->stride > MAX_WIDTH) return 0;
        if (!tensor->values && tensor->rows > 2 * MAX_LEAD + 1) return 0;
    }
    for (int i = 0; i < stage->op_count; i++)
        if (!op_is_sound(stage, stage->ops + i)) return 0;
    return 1;
}
