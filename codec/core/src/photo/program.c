#include "photo/program.h"

#include <string.h>

enum { MAX_WEIGHTS = 1 << 24 }; /* padded, and counted at each use: this bounds loading, and small pictures */

const char *const isth_op_names[OP_KINDS] = {"contrast", "tone",  "details", "slopes", "conv",
                                             "upsample", "code",  "adjust",  "emit",   "luma",
                                             "hints",    "noise", "product", "draw"};

typedef enum { OPERATION, OUTPUT, INPUTS, KERNELS, BIAS, ADD, RELU, SHIFT, SLOTS, FIELD_COUNT } Field;

static const struct {
    const char *name;
    JsonKind kind, item_kind;
} FIELDS[FIELD_COUNT] = {{"op", JSON_STRING, JSON_OTHER},     {"output", JSON_STRING, JSON_OTHER},
                         {"inputs", JSON_ARRAY, JSON_STRING}, {"kernels", JSON_ARRAY, JSON_STRING},
                         {"bias", JSON_STRING, JSON_OTHER},   {"add", JSON_STRING, JSON_OTHER},
                         {"relu", JSON_BOOLEAN, JSON_OTHER},  {"shift", JSON_INTEGER, JSON_OTHER},
                         {"slots", JSON_ARRAY, JSON_INTEGER}};

#define BIT(n) (1 << (n))

/* For each operation: the lists that it may be in, the fields that it may set, and its width if that is
 * fixed. For one that ends a list, that is its input's width. */
enum { ON_SAMPLES = BIT(LIST_ANALYSIS) | BIT(LIST_LEVEL) | BIT(LIST_FILTER) };
static const struct {
    int lists, fields, width;
} OPS[OP_KINDS] = {
    [OP_CONTRAST] = {ON_SAMPLES, BIT(OUTPUT) | BIT(SHIFT), LOW_SLOTS},
    [OP_TONE] = {ON_SAMPLES, BIT(OUTPUT) | BIT(SHIFT), TONE_CHANNELS},
    [OP_DETAILS] = {BIT(LIST_ANALYSIS), BIT(OUTPUT) | BIT(SHIFT), DETAIL_SLOTS},
    [OP_SLOPES] = {ON_SAMPLES, BIT(OUTPUT) | BIT(INPUTS), FITTED_SLOPES},
    [OP_CONV] = {ON_SAMPLES | BIT(LIST_TEXTURE), ~BIT(SLOTS), 0},
    [OP_UPSAMPLE] = {BIT(LIST_LEVEL) | BIT(LIST_FILTER), BIT(OUTPUT) | BIT(INPUTS) | BIT(KERNELS), 0},
    [OP_CODE] = {BIT(LIST_LEVEL), BIT(OUTPUT) | BIT(INPUTS) | BIT(SHIFT) | BIT(SLOTS), 0},
    [OP_ADJUST] = {0, BIT(INPUTS), CELL_SLOTS},
    [OP_EMIT] = {0, BIT(INPUTS), LOW_SLOTS},
    [OP_LUMA] = {BIT(LIST_TEXTURE), BIT(OUTPUT), CELL_PIXELS},
    [OP_HINTS] = {BIT(LIST_TEXTURE), BIT(OUTPUT), HINT_CHANNELS},
    [OP_NOISE] = {BIT(LIST_TEXTURE), BIT(OUTPUT), NOISE_CHANNELS},
    [OP_PRODUCT] = {BIT(LIST_TEXTURE), BIT(OUTPUT) | BIT(INPUTS), 0},
    [OP_DRAW] = {0, BIT(INPUTS), CELL_PIXELS}};

static const Op ENDINGS[] = {
    [LIST_ANALYSIS] = OP_ADJUST, [LIST_LEVEL] = OP_ADJUST, [LIST_FILTER] = OP_EMIT, [LIST_TEXTURE] = OP_DRAW};

typedef struct Packed {
    struct Packed *next;
    Op op;
    const StoredTensor *kernels[MAX_INPUTS];
    Convolution convolution;
} Packed;

typedef struct {
    Compiler *compiler;
    const Context *context;
    ListKind kind;
    Program *program; /* its count is of the layers before this one */
    int parent_width;
    const char *names[MAX_LAYERS];
    uint64_t coded; /* a bit for each slot */
    /* The layer at hand. A field that is absent, empty or zero is NULL. */
    const Json *fields[FIELD_COUNT];
    Layer *layer;
} List;

static const char *text_of(const List *list, Field field) {
    return list->fields[field] ? list->fields[field]->text : "";
}

static int count_of(const List *list, Field field) {
    return list->fields[field] ? list->fields[field]->count : 0;
}

static int misfit(const List *list) {
    return BAD_MODEL(list->context, "the layer '%s' does not fit its inputs", text_of(list, OUTPUT));
}

static int tensor_named(const List *list, const char *name) {
    for (int i = 0; i < list->program->count; i++)
        if (!strcmp(list->names[i], name)) return i;
    return NONE;
}

static int width_of(const List *list, int tensor) {
    return tensor == PARENT ? list->parent_width : tensor == NONE ? 0 : list->program->layers[tensor].width;
}

static int read_fields(List *list, const Json *entry) {
    memset(list->fields, 0, sizeof list->fields);
    if (!isth_json_member(entry, "op", JSON_STRING))
        return BAD_MODEL(list->context, "a layer has no operation");
    EACH_MEMBER(member, entry) {
        int field = 0;
        while (field < FIELD_COUNT && strcmp(member->key, FIELDS[field].name)) field++;
        if (field == FIELD_COUNT || member->kind != FIELDS[field].kind)
            return BAD_MODEL(list->context, "a layer has a bad field '%s'", member->key);
        EACH_MEMBER(item, member)
            if (item->kind != FIELDS[field].item_kind)
                return BAD_MODEL(list->context, "a layer's '%s' has the wrong type", member->key);
        list->fields[field] =
            member->count || member->number || (member->text && *member->text) ? member : NULL;
    }
    return 1;
}

static int read_inputs(List *list) {
    Layer *layer = list->layer;
    const int count = count_of(list, INPUTS);
    const int least = layer->op == OP_PRODUCT ? 2 : 1;
    if (!(OPS[layer->op].fields & BIT(INPUTS))) return 1;
    if (count < least || count > (layer->op == OP_CONV ? MAX_INPUTS : least)) return misfit(list);
    EACH_MEMBER(name, list->fields[INPUTS]) {
        const int tensor = layer->op != OP_UPSAMPLE       ? tensor_named(list, name->text)
                           : strcmp(name->text, "parent") ? NONE
                                                          : PARENT;
        if (!width_of(list, tensor)) return misfit(list);
        layer->inputs[layer->input_count++] =
            (Input){tensor, layer->op == OP_SLOPES ? 3 : 1, divide_up(width_of(list, tensor), 2)};
    }
    return 1;
}

static const StoredTensor *find_weights(const List *list, const char *name, const char *type, int rank,
                                        const int *shape) {
    if (list->kind != LIST_ANALYSIS && isth_is_encoder_only(name)) {
        BAD_MODEL(list->context, "the decoder uses weights that the id does not cover");
        return NULL;
    }
    return isth_find_tensor(list->context, list->compiler->loading->file, name, type, rank, shape);
}

/* A compact kernel is bytes, each to be multiplied by its output's scale. */
static const char *kernel_type(const List *list, const char *name) {
    const StoredTensor *kernel = isth_tensor_named(list->compiler->loading->file, name);
    return kernel && !strcmp(kernel->type, "|i1") ? "|i1" : "<i2";
}

static int16_t *kernel_values(const List *list, const StoredTensor *kernel) {
    static const char SUFFIX[] = "/scales";
    const Context *context = list->context;
    if (kernel->data.size != kernel->count) return isth_tensor_values(context, kernel);
    const size_t length = strlen(kernel->name), outputs = (size_t)kernel->shape[3];
    char *name = isth_allocate(context, length + sizeof SUFFIX, 1);
    int16_t *values = isth_allocate(context, kernel->count, sizeof *values);
    if (has_failed(context)) return NULL;
    memcpy(name, kernel->name, length);
    memcpy(name + length, SUFFIX, sizeof SUFFIX);
    const int16_t *scales =
        isth_tensor_values(context, find_weights(list, name, "<i2", 1, kernel->shape + 3));
    if (!scales) return NULL;
    const int8_t *numbers = (const int8_t *)kernel->data.data;
    for (size_t first = 0; first < kernel->count; first += outputs)
        for (size_t i = 0; i < outputs; i++) values[first + i] = saturate(numbers[first + i] * scales[i]);
    return values;
}

static int pack_kernels(List *list, Packed *wanted, int outputs, int groups) {
    Compiler *compiler = list->compiler;
    Layer *layer = list->layer;
    for (const Packed *packed = compiler->packed; packed; packed = packed->next)
        if (packed->op == wanted->op && !memcmp(packed->kernels, wanted->kernels, sizeof wanted->kernels)) {
            layer->convolution = packed->convolution;
            return 1;
        }
    Taps taps[MAX_INPUTS];
    for (int i = 0; i < layer->input_count; i++) {
        const StoredTensor *kernel = wanted->kernels[i];
        taps[i] = (Taps){kernel_values(list, kernel), kernel->shape[0], kernel->shape[2]};
    }
    Packed *packed = isth_allocate(list->context, 1, sizeof *packed);
    if (has_failed(list->context) || !isth_pack_weights(compiler->loading->lasting, &layer->convolution, taps,
                                                        layer->input_count, outputs, groups))
        return 0;
    for (int i = 0; i < layer->input_count; i++) release(list->context, taps[i].values);
    wanted->next = compiler->packed, wanted->convolution = layer->convolution;
    *(compiler->packed = packed) = *wanted;
    return 1;
}

static int read_convolution(List *list) {
    Layer *layer = list->layer;
    const int groups = layer->op == OP_UPSAMPLE ? 4 : 1;
    if (count_of(list, KERNELS) != layer->input_count) return misfit(list);
    Packed wanted = {.op = layer->op};
    int outputs = ANY_LENGTH, pairs = 0;
    const Json *name = list->fields[KERNELS]->first;
    for (int i = 0; i < layer->input_count; i++, name = name->next) {
        Input *input = layer->inputs + i;
        const int shape[4] = {ANY_LENGTH, ANY_LENGTH, width_of(list, input->tensor), outputs};
        const StoredTensor *kernel = wanted.kernels[i] =
            find_weights(list, name->text, kernel_type(list, name->text), 4, shape);
        if (!kernel) return 0;
        input->size = kernel->shape[0], outputs = kernel->shape[3];
        if (kernel->shape[1] != input->size || (input->size != 1 && (input->size != 3 || groups > 1)))
            return misfit(list);
        layer->weight_counts[input->size / 2] += (int)kernel->count;
        pairs += input->size * input->size * input->pairs;
    }
    layer->width = outputs / groups, layer->stride = whole_tiles(layer->width);
    layer->relu = list->fields[RELU] != NULL, layer->add = tensor_named(list, text_of(list, ADD));
    if (outputs % groups || (list->fields[ADD] && width_of(list, layer->add) != outputs)) return misfit(list);
    if (layer->width > MAX_WIDTH)
        return BAD_MODEL(list->context, "a layer is wider than %d channels", MAX_WIDTH);
    if ((list->compiler->weights += (int64_t)2 * pairs * groups * layer->stride) > MAX_WEIGHTS)
        return isth_fail(list->context, ISTHMUS_BAD_MODEL, "the model file is over the limit of %llu weights",
                         (unsigned long long)MAX_WEIGHTS);
    const int32_t *biases =
        !list->fields[BIAS]
            ? NULL
            : isth_tensor_values(list->context, find_weights(list, text_of(list, BIAS), "<i4", 1, &outputs));
    return !has_failed(list->context) && pack_kernels(list, &wanted, outputs, groups) &&
           isth_pack_biases(list->compiler->loading->lasting, &layer->convolution, biases, outputs);
}

static int miscounted(const List *list) {
    return BAD_MODEL(list->context, "a level must code each detail once");
}

static int read_pass(List *list) {
    Layer *layer = list->layer;
    Pass *pass = &layer->pass;
    const int count = count_of(list, SLOTS);
    if (!count || width_of(list, layer->inputs[0].tensor) != 3 * count + HEAD_SLOPES) return misfit(list);
    const uint64_t before = list->coded;
    EACH_MEMBER(item, list->fields[SLOTS]) {
        if (item->number < LOW_SLOTS || item->number >= CELL_SLOTS || list->coded >> item->number & 1)
            return miscounted(list);
        const int slot = (int)item->number;
        uint8_t guides = 0; /* its own colour is not known, which ends the count */
        while (before >> (slot - slot % 3 + guides) & 1) guides++;
        pass->slots[pass->slot_count] = (uint8_t)slot, pass->guides[pass->slot_count++] = guides;
        pass->has_guides |= guides > 0;
        list->coded |= (uint64_t)1 << slot;
    }
    pass->shift = layer->shift;
    layer->width = layer->stride = 2 * count;
    list->program->last_pass = list->program->count;
    return 1;
}

/* Whole tiles, so that the two inputs have no padding to differ in. */
static int read_product(List *list) {
    Layer *layer = list->layer;
    layer->width = layer->stride = width_of(list, layer->inputs[0].tensor);
    if (layer->width % TILE || layer->width != width_of(list, layer->inputs[1].tensor)) return misfit(list);
    return 1;
}

static int read_layer(List *list, const Json *entry) {
    const Context *context = list->context;
    const Op ending = ENDINGS[list->kind];
    const int is_last = !entry->next;
    if (!read_fields(list, entry)) return 0;
    int op = 0;
    while (op < OP_KINDS && strcmp(text_of(list, OPERATION), isth_op_names[op])) op++;
    const char *output = text_of(list, OUTPUT);
    const int64_t shift = list->fields[SHIFT] ? list->fields[SHIFT]->number : 0;
    if (is_last && op != (int)ending)
        return BAD_MODEL(context, "a list must end in '%s'", isth_op_names[ending]);
    if (!is_last && (op == OP_KINDS || !(OPS[op].lists & BIT(list->kind))))
        return BAD_MODEL(context, "the operation '%s' is unknown or out of place", text_of(list, OPERATION));
    if (!is_last && (!*output || !strcmp(output, "parent") || tensor_named(list, output) != NONE))
        return BAD_MODEL(context, "a layer needs an output of its own");
    if (shift < 0 || shift > MAX_SHIFT) return BAD_MODEL(context, "a shift is out of range");
    for (int field = OUTPUT; field < FIELD_COUNT; field++)
        if (list->fields[field] && !(OPS[op].fields & BIT(field))) return misfit(list);

    Layer *layer = list->layer = list->program->layers + list->program->count;
    const int width = is_last ? 0 : OPS[op].width;
    *layer = (Layer){.op = (Op)op, .width = width, .stride = width, .shift = (int)shift, .add = NONE};
    list->names[list->program->count] = output;
    if (!read_inputs(list)) return 0;
    const int first = layer->inputs[0].tensor;
    switch (layer->op) {
    case OP_CONV:
    case OP_UPSAMPLE: return read_convolution(list);
    case OP_CODE: return read_pass(list);
    case OP_PRODUCT: return read_product(list);
    case OP_SLOPES:
        return list->program->layers[first].op == OP_CONTRAST ||
               BAD_MODEL(context, "slopes must be fitted to a contrast layer");
    default:
        return !is_last || width_of(list, first) == OPS[op].width ||
               BAD_MODEL(context, "a change has the wrong width");
    }
}

int isth_compile(Compiler *compiler, const Json *entries, ListKind kind, const Program *parent,
                 Program *program) {
    List list = {
        .compiler = compiler, .context = compiler->loading->scratch, .kind = kind, .program = program};
    if (!entries || entries->kind != JSON_ARRAY || entries->count < 1 || entries->count > MAX_LAYERS)
        return BAD_MODEL(list.context, "a list needs 1 to %d layers", MAX_LAYERS);
    if (parent && parent->state != NONE) list.parent_width = parent->layers[parent->state].width;
    *program = (Program){isth_allocate(compiler->loading->lasting, (uint64_t)entries->count, sizeof(Layer)),
                         0, NONE, NONE};
    if (!program->layers) return 0;
    EACH_MEMBER(entry, entries) {
        if (!read_layer(&list, entry)) return 0;
        program->count++;
    }
    if (kind == LIST_LEVEL && list.coded >> LOW_SLOTS != ((uint64_t)1 << DETAIL_SLOTS) - 1)
        return miscounted(&list);
    if (kind == LIST_LEVEL) program->state = tensor_named(&list, "state");
    isth_schedule(program);
    return 1;
}
