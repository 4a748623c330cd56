#include "jpeg/coefficients.h"

#include <string.h>

#include "base/streams.h"
#include "jpeg/symbols.h"

enum { BAND_ROWS = MOST_BLOCKS / 2 /* the fewest, in blocks */, EXAMPLE_BLOCKS = 2048 };

/* 8 * v + u for each position. */
static const uint8_t ZIGZAG[POSITIONS] = {0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,
                                          12, 19, 26, 33, 40, 48, 41, 34, 27, 20, 13, 6,  7,  14, 21, 28,
                                          35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23, 30, 37, 44, 51,
                                          58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63};

typedef int16_t Summary[SUMMARY];

typedef struct {
    const JpegModel *model;
    const Frame *frame;
    int bands;
    RangeEncoder *encoders;
    RangeDecoder *decoders;
    Writer *examples; /* or NULL; and then they come from one diagonal in `every` */
    int every, draw;
} Job;

/* A block of the diagonal. */
typedef struct {
    int16_t *values;
    const int16_t *above, *left, *guide;
    int row, reach;
} Member;

typedef struct {
    const Kernels *kernels;
    const JpegModel *model;
    Stream stream;
    Writer *examples;
    Diagonal diagonal;
    Member members[MOST_BLOCKS], sorted[MOST_BLOCKS];
    int reaching[REACHES + 1]; /* how many reach at least this far */
    Summary summaries[MOST_BLOCKS], gathered[MOST_BLOCKS], absent;
    int lanes[MOST_BLOCKS]; /* by row, where its latest block's summary is */
    int16_t inputs[MOST_BLOCKS][BLOCK_INPUTS], hidden[MOST_BLOCKS * WIDEST_HIDDEN],
        outputs[MOST_BLOCKS][TILE];
    int16_t reach_constants[6];
    int32_t reach_biases[REACHES + 1][REACHES];
} Coder;

static int16_t size_of_step(const Component *component, int k) {
    return (int16_t)(size_of(in_sixteenths(component->steps[k])) - 256);
}

static void start_component(Coder *coder, const Frame *frame, int index) {
    const Component *own = frame->components + index, *guide = index ? own - 1 : own;
    int positions[POSITIONS];
    for (int k = 0; k < POSITIONS; k++) positions[ZIGZAG[k]] = k;
    for (int k = 0; k < POSITIONS; k++) {
        const int u = ZIGZAG[k] % 8, v = ZIGZAG[k] / 8, step = larger(own->steps[k], 1);
        const int like = positions[8 * smaller(divide_up(v * own->down, guide->down), 7) +
                                   smaller(divide_up(u * own->across, guide->across), 7)];
        const int16_t *taps = coder->model->taps + k * (OWN_TAPS + NEAR_TAPS), size = size_of_step(own, k);
        const int16_t slope = (int16_t)(size_of_step(own, taps[0]) + size_of_step(own, taps[1]) - 2 * size);
        const int is_alike = own->across == guide->across && own->down == guide->down;
        coder->diagonal.frequencies[k] =
            (Frequency){u,
                        v,
                        step,
                        (1 << 14) / step,
                        like,
                        taps,
                        {size, slope, (int16_t)(!index ? 0 : is_alike ? 256 : -256), 256},
                        0,
                        0,
                        0};
    }
    const int16_t constants[] = {size_of_step(own, 4),
                                 size_of_step(own, 12),
                                 size_of_step(own, 24),
                                 size_of_step(own, 51),
                                 coder->diagonal.frequencies[0].constants[2],
                                 256};
    memcpy(coder->reach_constants, constants, sizeof constants);
    memset(coder->reach_biases, 0, sizeof coder->reach_biases);
}

static int reach_of(const int16_t *block) {
    int16_t reach = 0;
    for (int k = 0; k < POSITIONS; k++) {
        const int16_t ring = (int16_t)((ZIGZAG[k] % 8 + ZIGZAG[k] / 8) & -(block[k] != 0));
        reach = ring > reach ? ring : reach;
    }
    return reach;
}

static void run_network(Coder *coder, int network, int count) {
    const JpegModel *model = coder->model;
    const Window inputs = {{coder->inputs[0]}, 1, BLOCK_INPUTS, BLOCK_INPUTS / 2},
                 hidden = {{coder->hidden}, 1, model->hidden, model->hidden / 2};
    isth_convolve(coder->kernels, model->first + network, &inputs, 1, count, NULL, 1, coder->hidden, NULL);
    isth_convolve(coder->kernels, model->last + network, &hidden, 1, count, NULL, 0, coder->outputs[0], NULL);
}

static void note_example(Coder *coder, int network, int lane, int answer) {
    JpegExample example = {.answer = saturate(answer), .network = (int16_t)network};
    memcpy(example.inputs, coder->inputs[lane], sizeof example.inputs);
    for (int i = 0; network < POSITIONS && i < GUESSES; i++)
        example.guesses[i] = coder->diagonal.guesses[i][lane];
    isth_write_bytes(coder->examples, (Bytes){(const uint8_t *)&example, sizeof example});
}

/* Then sorts the members by their reach. */
static void code_reaches(Coder *coder, int count) {
    enum { PART = REACHES + 1 };
    for (int i = 0; i < count; i++) {
        const Member *member = coder->members + i;
        int16_t *inputs = coder->inputs[i], nonzero = 0;
        for (int k = 0; k < POSITIONS; k++) nonzero = (int16_t)(nonzero + (member->guide[k] != 0));
        memcpy(inputs, member->above + PROFILE, PART * sizeof *inputs);
        memcpy(inputs + PART, member->left + PROFILE, PART * sizeof *inputs);
        inputs[2 * PART] = (int16_t)(REACH_UNIT * reach_of(member->guide));
        inputs[2 * PART + 1] = size_of(in_sixteenths(nonzero));
        memcpy(inputs + 2 * PART + 2, coder->reach_constants, sizeof coder->reach_constants);
    }
    run_network(coder, REACH_NETWORK, count);
    int places[REACHES] = {0};
    for (int i = 0; i < count; i++) {
        Member *member = coder->members + i;
        int32_t *biases =
            coder->reach_biases[(member->above[PROFILE] + member->left[PROFILE]) / (2 * REACH_UNIT)];
        member->reach = code_reach(coder->stream, coder->model, coder->outputs[i], biases,
                                   coder->stream.decoder ? 0 : reach_of(member->values));
        places[member->reach]++;
        if (coder->examples) note_example(coder, REACH_NETWORK, i, member->reach);
    }
    for (int reach = REACHES - 1; reach >= 0; reach--) {
        coder->reaching[reach] = coder->reaching[reach + 1] + places[reach];
        places[reach] = coder->reaching[reach + 1];
    }
    for (int i = 0; i < count; i++) coder->sorted[places[coder->members[i].reach]++] = coder->members[i];
}

static void fill_lanes(Coder *coder, int count) {
    Diagonal *diagonal = &coder->diagonal;
    Lanes *const targets[] = {diagonal->above, diagonal->left, diagonal->guide};
    const int lanes = whole_tiles(count);
    for (int side = 0; side < 3; side++) {
        const int size = side < 2 ? SUMMARY : POSITIONS;
        for (int i = 0; i < count; i++) {
            const Member *member = coder->sorted + i;
            memcpy(coder->gathered[i],
                   side == 0   ? member->above
                   : side == 1 ? member->left
                               : member->guide,
                   (size_t)size * sizeof(int16_t));
        }
        coder->kernels->transpose(targets[side][0], BLOCK_LINE, coder->gathered[0], SUMMARY, lanes, size);
    }
    memset(diagonal->own, 0, sizeof diagonal->own);
    for (int i = 0; i < count; i++)
        diagonal->own[PROFILE][i] = (int16_t)(REACH_UNIT * (coder->sorted[i].reach + 1));
}

ALWAYS_INLINE void code_values(Coder *coder, Stream stream, int k, int count) {
    const JpegModel *model = coder->model;
    Diagonal *diagonal = &coder->diagonal;
    for (int i = 0; i < count; i++) {
        const Spread spread = spread_of(model, diagonal, i);
        int32_t edges[2];
        diagonal->own[k][i] = code_coefficient(stream, model, &spread, diagonal->bases[i],
                                               stream.decoder ? 0 : coder->sorted[i].values[k], edges);
        diagonal->edges[0][i] = (uint16_t)edges[0];
        diagonal->edges[1][i] = (uint16_t)edges[1];
    }
}

/* Encoders differ in how readily they round to zero. A few of the blocks are enough to tell. */
static void learn_zeros(const JpegModel *model, Diagonal *diagonal, int k, int count) {
    int32_t excess = 0, *bias = &diagonal->frequencies[k].zero_bias;
    for (int i = count - 1; k && i >= 0; i -= 6) {
        const Spread spread = spread_of(model, diagonal, i);
        excess += 65536 * !diagonal->own[k][i] - edge_of(&spread, 1) + edge_of(&spread, 0);
    }
    *bias = clamp(*bias + (excess >> 8), -(1 << 15), 1 << 15);
}

static void code_position(Coder *coder, int k, int count) {
    const Kernels *kernels = coder->kernels;
    Diagonal *diagonal = &coder->diagonal;
    kernels->describe_coefficients(diagonal, k, count);
    kernels->transpose(coder->inputs[0], BLOCK_INPUTS, diagonal->inputs[0], BLOCK_LINE, BLOCK_INPUTS,
                       whole_tiles(count));
    run_network(coder, k, count);
    kernels->transpose(diagonal->outputs[0], BLOCK_LINE, coder->outputs[0], TILE, whole_tiles(count), TILE);
    kernels->shape_spreads(diagonal, k, count);
    if (coder->stream.decoder) {
        RangeDecoder decoder = *coder->stream.decoder; /* a copy can stay in registers */
        code_values(coder, (Stream){NULL, &decoder}, k, count);
        *coder->stream.decoder = decoder;
    } else {
        code_values(coder, (Stream){coder->stream.encoder, NULL}, k, count);
    }
    for (int i = 0; coder->examples && i < count; i++)
        note_example(coder, k, i, diagonal->own[k][i] - diagonal->bases[i]);
    learn_zeros(coder->model, diagonal, k, count);
    kernels->note_coefficients(diagonal, k, count);
}

static void code_diagonal(Coder *coder, int count) {
    Diagonal *diagonal = &coder->diagonal;
    code_reaches(coder, count);
    fill_lanes(coder, count);
    coder->kernels->start_diagonal(diagonal, count);
    for (int k = POSITIONS - 1; k >= 0; k--) {
        const int reaching = coder->reaching[diagonal->frequencies[k].u + diagonal->frequencies[k].v];
        if (reaching) code_position(coder, k, reaching);
    }
    coder->kernels->end_diagonal(diagonal, count);
    coder->kernels->transpose(coder->summaries[0], SUMMARY, diagonal->own[0], BLOCK_LINE, SUMMARY,
                              whole_tiles(count));
    for (int i = 0; i < count; i++) {
        coder->lanes[coder->sorted[i].row] = i;
        if (coder->stream.decoder) memcpy(coder->sorted[i].values, coder->summaries[i], sizeof(DctBlock));
    }
}

static int code_band(const Context *context, void *argument, int band) {
    const Job *job = argument;
    const Frame *frame = job->frame;
    Coder *coder = isth_allocate_zeros(context, 1, sizeof *coder);
    if (!coder) return 0;
    coder->kernels = context->kernels;
    coder->model = job->model;
    coder->stream =
        job->decoders ? (Stream){NULL, job->decoders + band} : (Stream){job->encoders + band, NULL};
    for (int index = 0; index < frame->count; index++) {
        const Component *own = frame->components + index, *guide = index ? own - 1 : NULL;
        const int top = frame->rows * band / job->bands * own->down;
        const int height = frame->rows * (band + 1) / job->bands * own->down - top;
        start_component(coder, frame, index);
        for (int step = 0; step < own->width + height - 1; step++) {
            if (!isth_may_read_on(context, coder->stream.decoder)) return 0;
            int count = 0;
            for (int row = larger(step - own->width + 1, 0); row <= smaller(step, height - 1); row++) {
                const int x = step - row, y = top + row;
                coder->members[count++] =
                    (Member){own->blocks[y * own->width + x],
                             row ? coder->summaries[coder->lanes[row - 1]] : coder->absent,
                             x ? coder->summaries[coder->lanes[row]] : coder->absent,
                             guide ? guide->blocks[y * guide->down / own->down * guide->width +
                                                   x * guide->across / own->across]
                                   : coder->absent,
                             row,
                             0};
            }
            coder->examples = job->examples && (step + job->draw) % job->every == 0 ? job->examples : NULL;
            code_diagonal(coder, count);
        }
    }
    return job->decoders ? isth_check_streams(context, job->decoders + band, 1) : 1;
}

static Job job_for(const JpegModel *model, const Frame *frame) {
    return (Job){model, frame, .bands = larger(frame->rows * frame->down / BAND_ROWS, 1)};
}

int isth_encode_coefficients(Writer *writer, const JpegModel *model, const Frame *frame) {
    Job job = job_for(model, frame);
    job.encoders = isth_open_streams(writer->context, job.bands);
    if (!job.encoders) return 0;
    if (!isth_parallel(writer->context, job.bands, code_band, &job)) return 0;
    return isth_join_streams(writer, job.encoders, job.bands);
}

int isth_decode_coefficients(const Context *context, const JpegModel *model, Bytes bytes,
                             const Frame *frame) {
    Job job = job_for(model, frame);
    job.decoders = isth_split_streams(context, bytes, job.bands);
    if (!job.decoders) return 0;
    return isth_parallel(context, job.bands, code_band, &job);
}

uint64_t isth_coefficients_memory(const Context *context, const Frame *frame) {
    const int bands = job_for(NULL, frame).bands;
    return tasks_at_once(context, bands) * sizeof(Coder) + streams_memory(0, bands);
}

int isth_coefficient_examples(Writer *examples, const JpegModel *model, const Frame *frame, int draw) {
    Job job = job_for(model, frame);
    job.examples = examples;
    job.draw = draw / job.bands;
    job.every = 1 + frame->components->width * frame->components->height / job.bands / EXAMPLE_BLOCKS;
    job.encoders = isth_open_streams(examples->context, job.bands);
    if (!job.encoders) return 0;
    return code_band(examples->context, &job, draw % job.bands);
}
