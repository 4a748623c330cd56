#include "lossless/tile.h"

#include "lossless/network.h"

typedef struct {
    Tile tile;
    Neighbourhood around;
    Network networks[PLANES];
    Frames frames;
} Wavefront;

static void note_example(Wavefront *front, int pixel, const Alphabet *alphabet, int symbol) {
    const Network *network = front->networks + front->around.plane;
    Example *example = front->tile.examples[front->around.plane]++;
    const int32_t base = 16 * front->frames.bases[pixel];
    for (int i = 0; i < NETWORK_INPUTS; i++)
        example->inputs[i] = network->lines[i * LINE + network->filled + pixel];
    example->edges[0] = symbol ? position_of(alphabet, symbol) - base : -FAR_EDGE;
    example->edges[1] = symbol + 1 < alphabet->symbols ? position_of(alphabet, symbol + 1) - base : FAR_EDGE;
    example->spread = front->frames.spreads[pixel];
}

/* `count` samples of one plane, from the neighbourhood's first pixel on. */
ALWAYS_INLINE void code_samples(Wavefront *front, Stream stream, int16_t *results, int count) {
    const Neighbourhood *around = &front->around;
    const LosslessModel *model = front->tile.model;
    const Picture picture = front->tile.picture;
    const int plane = around->plane, top = around->top, bound = front->tile.levels->bound;
    const uint16_t *to_value = front->tile.levels->values[plane],
                   *to_level = front->tile.levels->levels[plane];
    const int32_t *greens = neighbours(around, 0, PAST_VALUES, 0, 0);
    int32_t *values = neighbours(around, plane, PAST_VALUES, 0, 0),
            *errors = neighbours(around, plane, PAST_ERRORS, 0, 0);
    int32_t *activities = neighbours(around, plane, PAST_ACTIVITIES, 0, 0);
    const int first_row = around->row;
    int at = (around->step - SLOPE * first_row) * picture.channels + channel_of(&picture, plane);
    /* Passes of their own let the processor overlap the pixels, which the range coder's chain would not. */
    Mixture mixtures[BATCH];
    Interval intervals[BATCH];
    int levels[BATCH];
    for (int i = 0; !stream.decoder && i < count; i++)
        levels[i] = to_level[sample_at(&picture, picture_row(&picture, first_row + i),
                                       at - i * SLOPE * picture.channels)];
    for (int i = 0; i < count; i++) mix(mixtures + i, model, results + i * TILE, &front->frames, i, top);
    for (int i = 0; i < count; i++) {
        const Alphabet alphabet = alphabet_for(mixtures + i, top, bound);
        int index = stream.decoder ? 0
                    : bound        ? (levels[i] - alphabet.first + bound) / alphabet.span
                                   : levels[i];
        index = code_index(stream, model, mixtures + i, &alphabet, index, intervals + i);
        levels[i] = clamp(alphabet.first + index * alphabet.span, 0, top);
        if (!stream.decoder && front->tile.examples[0])
            note_example(front, i, &alphabet, intervals[i].symbol);
    }
    for (int i = 0; i < count; i++, at -= SLOPE * picture.channels) {
        const int32_t error = (256 * levels[i] - mixtures[i].expected + 8) >> 4,
                      before = front->frames.activities[i];
        values[i] = 16 * levels[i] - (plane ? greens[i] : 0);
        errors[i] = error;
        activities[i] = before - (before >> 3) + 2 * (error < 0 ? -error : error);
        set_gradients(results + i * TILE, mixtures + i, &intervals[i].low, &intervals[i].high);
        if (stream.decoder)
            set_sample(&picture, picture_row(&picture, first_row + i), at, to_value[levels[i]]);
    }
}

static void encode_samples(Wavefront *front, int16_t *results, int count) {
    code_samples(front, (Stream){front->tile.stream.encoder, NULL}, results, count);
}

static void decode_samples(Wavefront *front, int16_t *results, int count) {
    RangeDecoder decoder = *front->tile.stream.decoder; /* a copy can stay in registers */
    code_samples(front, (Stream){NULL, &decoder}, results, count);
    *front->tile.stream.decoder = decoder;
}

/* Copies one pixel's records to the place (dx, dy) from it. */
static void repeat(Neighbourhood around, int row, int dx, int dy) {
    around.row = row;
    for (int record = 0; record < RECORDS; record++)
        *neighbours(&around, around.plane, record, dx, dy) = *neighbours(&around, around.plane, record, 0, 0);
}

/* Extends the tile past its edges, by as much as this step's rows make known. */
static void extend(const Neighbourhood *around, int first, int last, int width) {
    for (int i = 1; i <= REACH; i++) {
        if (first == 0) repeat(*around, 0, SLOPE * i, -i);
        if (around->step == SLOPE * last) repeat(*around, last, -i, 1);
        if (around->step - SLOPE * first == width - 1 && i < REACH) repeat(*around, first, i, 0);
    }
}

static void code_step(Wavefront *front, int first, int last) {
    Neighbourhood *around = &front->around;
    for (around->plane = 0; around->plane < front->tile.picture.channels; around->plane++) {
        Network *network = front->networks + around->plane;
        around->top = front->tile.levels->tops[around->plane];
        for (around->row = first; around->row <= last;) {
            const int count = smaller(last + 1 - around->row, BATCH - network->filled);
            network->kernels->describe_pixels(around, count, network->lines + network->filled,
                                              &front->frames);
            (front->tile.stream.decoder ? decode_samples : encode_samples)(
                front, isth_predict(network, count), count);
            isth_learn(network, count);
            around->row += count;
        }
        extend(around, first, last, front->tile.picture.width);
    }
}

int isth_code_tile(const Context *context, const Tile *tile) {
    const int width = tile->picture.width, height = tile->picture.height;
    const int stride = REACH + height + LANES;
    Wavefront *front = isth_allocate_zeros(context, 1, sizeof *front);
    int32_t *records =
        isth_allocate_zeros(context, (uint64_t)stride, PLANES * RECORDS * STEPS * sizeof *records);
    if (has_failed(context) ||
        !isth_start_networks(context, tile->model, front->networks, tile->picture.channels))
        return 0;
    front->tile = *tile;
    front->around =
        (Neighbourhood){.records = records + REACH, .stride = stride, .span = 2 * tile->levels->bound + 1};
    for (int step = 0; step < width + SLOPE * (height - 1) && isth_may_go_on(context); step++) {
        const int first = divide_up(larger(step - width + 1, 0), SLOPE),
                  last = smaller(step / SLOPE, height - 1);
        front->around.step = step;
        if (first <= last) code_step(front, first, last);
    }
    return !has_failed(context);
}

uint64_t isth_tile_memory(int height, int planes) {
    const uint64_t records = (uint64_t)(REACH + height + LANES) * PLANES * RECORDS * STEPS * sizeof(int32_t);
    return sizeof(Wavefront) + records + isth_networks_memory(planes);
}

int isth_code_stored_tile(const Context *context, const Tile *tile) {
    const Picture *picture = &tile->picture;
    const Levels *levels = tile->levels;
    const int span = 2 * levels->bound + 1;
    for (int y = 0; y < picture->height && isth_may_go_on(context); y++)
        for (int x = 0; x < picture->width; x++)
            for (int plane = 0; plane < picture->channels; plane++) {
                void *row = picture_row(picture, y);
                const int at = x * picture->channels + channel_of(picture, plane), top = levels->tops[plane];
                const int level =
                    tile->stream.decoder ? 0 : levels->levels[plane][sample_at(picture, row, at)];
                const int index = code_evenly(tile->stream, level / span, top / span + 1);
                if (tile->stream.decoder)
                    set_sample(picture, row, at,
                               levels->values[plane][smaller(index * span + levels->bound, top)]);
            }
    return !has_failed(context);
}
