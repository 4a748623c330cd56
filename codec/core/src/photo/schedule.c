/* Cuts a list of layers into the stages of stage.h. */
#include "photo/program.h"

/* The tensors of its own list that a layer reads. Returns how many. */
static int reads_of(const Layer *layer, Input reads[MAX_INPUTS + 1]) {
    int count = 0;
    for (int i = 0; i < layer->input_count; i++)
        if (layer->inputs[i].tensor != PARENT) reads[count++] = layer->inputs[i];
    if (layer->add != NONE) reads[count++] = (Input){layer->add, 1, 0};
    return count;
}

/* A stage ends where a thread would need rows that only another can make, or would disturb. */
static void cut(Program *program) {
    int follows_symbols[MAX_LAYERS], stage = 0, has_pass = 0, has_source = 0;
    for (int index = 0; index < program->count; index++) {
        Layer *layer = program->layers + index;
        Input reads[MAX_INPUTS + 1];
        int follows = 0, reaches_symbols = 0;
        for (int i = 0, count = reads_of(layer, reads); i < count; i++)
            if (program->layers[reads[i].tensor].stage == stage && follows_symbols[reads[i].tensor])
                follows = 1, reaches_symbols |= reads[i].size > 1;
        /* A stream holds pass after pass, so the rows of two must not alternate. */
        const int is_second_pass = layer->op == OP_CODE && has_pass;
        if (is_second_pass || reaches_symbols || (layer->op == OP_ADJUST && has_source))
            stage++, follows = has_pass = has_source = 0;
        layer->stage = layer->last_stage = stage;
        follows_symbols[index] = follows || layer->op == OP_CODE;
        has_pass |= layer->op == OP_CODE, has_source |= reads_samples(layer->op);
    }
}

void isth_schedule(Program *program) {
    cut(program);
    if (program->state != NONE) program->layers[program->state].last_stage = MAX_LAYERS;
    for (int index = program->count - 1; index >= 0; index--) {
        const Layer *layer = program->layers + index;
        Input reads[MAX_INPUTS + 1];
        for (int i = 0, count = reads_of(layer, reads); i < count; i++) {
            Layer *maker = program->layers + reads[i].tensor;
            maker->last_stage = larger(maker->last_stage, layer->stage);
            if (maker->stage == layer->stage)
                maker->lead = larger(maker->lead, layer->lead + reads[i].size / 2);
        }
    }
}
