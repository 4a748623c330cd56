/* A list of layers from a model file, checked and scheduled (docs/photo-coding.md, sections 3 and 9).
 *
 * These checks are the only ones: the stages trust a program, and can run every one that passes. */
#ifndef ISTHMUS_PROGRAM_H
#define ISTHMUS_PROGRAM_H

#include "kernels/convolution.h"
#include "model/model.h"
#include "photo/coder.h"

enum { MAX_LAYERS = 128, MAX_WIDTH = 512 };
enum { TONE_CHANNELS = 4, FITTED_SLOPES = 4, CELL_PIXELS = 16, HINT_CHANNELS = 6, NOISE_CHANNELS = 32 };

/* Each layer makes one tensor, so a layer's place in its list names that too. */
enum { NONE = -1, PARENT = MAX_LAYERS };

typedef enum {
    OP_CONTRAST,
    OP_TONE,
    OP_DETAILS,
    OP_SLOPES,
    OP_CONV,
    OP_UPSAMPLE,
    OP_CODE,
    OP_ADJUST,
    OP_EMIT,
    OP_LUMA,
    OP_HINTS,
    OP_NOISE,
    OP_PRODUCT,
    OP_DRAW,
    OP_KINDS
} Op;

extern const char *const isth_op_names[OP_KINDS];

typedef struct {
    int tensor, size, pairs; /* size: 3 if it reads the cells around, or else 1 */
} Input;

typedef struct {
    Op op;
    int width, stride; /* a cell's channels, and the values that hold them */
    int shift, relu, add;
    int input_count;
    Input inputs[MAX_INPUTS];
    Convolution convolution;
    int weight_counts[2]; /* of its 1x1 and its 3x3 kernels, with no padding */
    Pass pass;
    /* The schedule: see stage.h. */
    int stage, lead, last_stage; /* the last that reads it */
} Layer;

typedef struct {
    Layer *layers;
    int count;
    int state;     /* the layer of that name, or NONE */
    int last_pass; /* likewise */
} Program;

typedef enum { LIST_ANALYSIS, LIST_LEVEL, LIST_FILTER, LIST_TEXTURE } ListKind;

/* What the lists of one model have used so far. Layers that name the same kernels share their packed form. */
typedef struct {
    const Loading *loading;
    struct Packed *packed;
    int64_t weights;
} Compiler;

/* `parent` is the coarser level's program, or NULL. */
int isth_compile(Compiler *compiler, const Json *list, ListKind kind, const Program *parent,
                 Program *program);

/* Cuts a list into stages, and sets each layer's lead. */
void isth_schedule(Program *program);

static inline int reads_samples(Op op) { return op == OP_CONTRAST || op == OP_TONE || op == OP_DETAILS; }

#endif
