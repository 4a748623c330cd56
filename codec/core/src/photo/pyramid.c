/* Pixels to segments and back. Both directions walk the levels from coarse to fine through the same code. */
#include <string.h>

#include "base/streams.h"
#include "photo/deep.h"
#include "photo/photo.h"
#include "photo/photo_model.h"
#include "photo/stage.h"
#include "photo/texture.h"
#include "photo/texture_map.h"
#include "probes.h"

/* Dense noise looks like texture worth dropping, and a perceptual model would erase it. No quality allows a
 * root-mean-square error above this, in pixel values: 18 dB. */
enum { WORST_ERROR = 32 };

typedef struct {
    const Context *context;
    const PhotoModel *model;
    const Header *header;
    int colours;
    Step step;
    Planes result; /* of the level last finished */
    Tensor state;  /* likewise */
    Blocks blocks; /* of the finest level, if the model skips some */
    /* The encoder's. */
    Planes analysed[LEVELS];
    Writer *writers; /* one for each segment; NULL when decoding */
    uint64_t error;  /* of the details, in 256ths of a squared step */
    Losses *losses;  /* NULL if there is to be no texture */
    /* The decoder's. */
    const Bytes *segments;
} Walk;

/* A side of a level's planes: half that of the finer level's, rounded up to whole cells. */
static int padded(int side, int level) {
    return divide_up(level ? padded(side, level - 1) / 2 : side, 4) * 4;
}

/* Level LEVELS is the last low band. */
static int new_planes(const Walk *walk, int level, Planes *planes) {
    const int is_low = level == LEVELS;
    *planes = (Planes){NULL, walk->colours, padded(walk->header->height, level - is_low) >> is_low,
                       padded(walk->header->width, level - is_low) >> is_low};
    planes->samples = isth_allocate(walk->context, (uint64_t)planes->height * (uint64_t)planes->width,
                                    (size_t)walk->colours * sizeof(int32_t));
    return planes->samples != NULL;
}

/* Section 6. A power of two, so that threads get equal shares; few enough that their ends cost next to
 * nothing. */
static int stream_count(const Planes *planes, int level) {
    const int rows = planes->height / 4;
    const int64_t by_area = (int64_t)rows * (planes->width / 4) / (level ? 3000 : 6000);
    int count = 1;
    while (2 * count <= by_area && 2 * count <= rows / 8 && count < MAX_STREAMS) count *= 2;
    return count;
}

static Level level_of(const Walk *walk, Planes planes, int level) {
    return (Level){.kernels = walk->context->kernels,
                   .planes = planes,
                   .side = 4,
                   .pieces = stream_count(&planes, level),
                   .step = walk->step,
                   .blocks = level ? (Blocks){0} : walk->blocks};
}

/* ---- Whole planes, on every thread ---- */

static int transform_columns(const Context *context, const void *planes, int first, int last) {
    return isth_wavelet_columns(context->kernels, planes, 0, first, last), 1;
}

static int restore_columns(const Context *context, const void *planes, int first, int last) {
    return isth_wavelet_columns(context->kernels, planes, 1, first, last), 1;
}

static int transform_rows(const Context *context, const void *planes, int first, int last) {
    return isth_wavelet_rows(context, planes, 0, first, last);
}

static int restore_rows(const Context *context, const void *planes, int first, int last) {
    return isth_wavelet_rows(context, planes, 1, first, last);
}

static int wavelet(const Context *context, const Planes *planes, int inverse) {
    const int64_t start = start_timing(context);
    const int pieces = stream_count(planes, 0);
    const int is_done = inverse ? isth_share(context, planes->height, pieces, restore_rows, planes) &&
                                      isth_share(context, planes->width, pieces, restore_columns, planes)
                                : isth_share(context, planes->width, pieces, transform_columns, planes) &&
                                      isth_share(context, planes->height, pieces, transform_rows, planes);
    end_timing(context, TIMED_WAVELET, start);
    return is_done;
}

/* Between a level's low band and the top left of the next coarser planes. */
typedef struct {
    const Planes *fine, *coarse;
    int is_upward;
} Move;

static int move_rows(const Context *context, const void *argument, int first, int last) {
    const Move *move = argument;
    for (int colour = 0; colour < move->fine->channels; colour++)
        for (int y = first; y < last; y++) {
            int32_t *low = plane_row(move->fine, colour, 2 * y), *coarse = plane_row(move->coarse, colour, y);
            memcpy(move->is_upward ? coarse : low, move->is_upward ? low : coarse,
                   (size_t)move->fine->width / 2 * sizeof *low);
        }
    return 1;
}

/* Shared out, since the first write to new planes pays for their pages. */
static int move_low_band(const Context *context, Move move) {
    return isth_share(context, move.fine->height / 2, stream_count(move.fine, 0), move_rows, &move);
}

static int choose_block_rows(const Context *context, const void *argument, int first, int last) {
    const Level *level = argument;
    for (int row = first; row < last; row++)
        isth_choose_blocks(context->kernels, &level->planes, &level->step, &level->blocks, row);
    return 1;
}

static int clear_block_rows(const Context *context, const void *argument, int first, int last) {
    const Level *level = argument;
    for (int row = first; row < last; row++) isth_clear_skipped(&level->planes, &level->blocks, row);
    return 1;
}

static int on_block_rows(const Context *context, const Level *level, SpanWork work) {
    return !level->blocks.marks || isth_share(context, level->blocks.rows, level->pieces, work, level);
}

/* ---- The walk ---- */

static int start_walk(Walk *walk, const Context *context, const IsthmusModel *model, const Header *header,
                      int colours) {
    const PhotoModel *photo = model->weights;
    *walk = (Walk){.context = context,
                   .model = photo,
                   .header = header,
                   .colours = colours,
                   .step = isth_step(photo->axes, header->parameter)};
    walk->step.is_linear = header->is_linear;
    return !photo->skips || isth_new_blocks(context, header->width, header->height, &walk->blocks);
}

static int open_coder(const Walk *walk, int segment, int streams, Coder *coder) {
    const Probes *probes = walk->context->probes;
    *coder = (Coder){.tables = &walk->model->tables, .stream_count = streams};
    if (walk->writers) {
        coder->costs = walk->model->costs, coder->counts = probes ? probes->counts : NULL;
        coder->encoders = isth_open_streams(walk->context, streams);
        coder->errors = isth_allocate_zeros(walk->context, (uint64_t)streams, sizeof *coder->errors);
    } else {
        coder->decoders = isth_split_streams(walk->context, walk->segments[segment], streams);
    }
    return !has_failed(walk->context);
}

static int close_coder(Walk *walk, int segment, const Coder *coder) {
    if (!walk->writers) return isth_check_streams(walk->context, coder->decoders, coder->stream_count);
    for (int i = 0; i < coder->stream_count; i++) walk->error += coder->errors[i];
    return isth_join_streams(walk->writers + segment, coder->encoders, coder->stream_count);
}

static int code_last_low_band(Walk *walk) {
    const int32_t low_step = walk->model->low_step;
    Coder coder;
    if (!new_planes(walk, LEVELS, &walk->result) || !open_coder(walk, 0, 1, &coder)) return 0;
    int32_t *const values = walk->result.samples, *const end =
                                                      values + walk->colours * plane_size(&walk->result);
    if (walk->writers) {
        if (!move_low_band(walk->context, (Move){walk->analysed + LEVELS - 1, &walk->result, 1})) return 0;
        for (int32_t *value = values; value < end; value++)
            *value = (int32_t)floor_divide(wrapping_add(*value, low_step / 2), low_step);
    }
    isth_code_low_band(&coder, &walk->result);
    for (int32_t *value = values; value < end; value++) *value = (int32_t)((int64_t)*value * low_step);
    return close_coder(walk, 0, &coder);
}

static int code_level(Walk *walk, int index) {
    const Context *context = walk->context;
    const Program *program = walk->model->levels + index;
    Planes planes = walk->analysed[index];
    if (!walk->writers && !new_planes(walk, index, &planes)) return 0;
    if (!move_low_band(context, (Move){&planes, &walk->result, 0})) return 0;
    release(context, walk->result.samples);
    walk->result = planes;

    Coder coder;
    Level level = level_of(walk, planes, index);
    level.coder = &coder;
    if (!open_coder(walk, LEVELS - index, level.pieces, &coder)) return 0;
    if (level.blocks.marks) isth_code_blocks((Stream){coder.encoders, coder.decoders}, &level.blocks);
    const int needs_picture = index || !walk->writers; /* nothing is coded after the finest level */
    const int needs_losses = walk->losses && index < MAPPED_LEVELS;
    if ((needs_picture || needs_losses) && !on_block_rows(context, &level, clear_block_rows)) return 0;
    const int count = needs_picture ? program->count : program->last_pass + 1;
    if (!isth_run_program(context, program, count, &level, &walk->state)) return 0;
    if (!close_coder(walk, LEVELS - index, &coder)) return 0;
    if (needs_losses && !isth_note_losses(context, &planes, index, &walk->step, walk->header, walk->losses))
        return 0;
    return !needs_picture || wavelet(context, &planes, 1);
}

static int code_levels(Walk *walk, int last) {
    if (!code_last_low_band(walk)) return 0;
    for (int level = LEVELS - 1; level >= last; level--)
        if (!code_level(walk, level)) return 0;
    return 1;
}

static int decode_pyramid(Walk *walk, int level, const Picture *picture) {
    const Context *context = walk->context;
    const Program *filter = &walk->model->post_filter;
    if (!code_levels(walk, level)) return 0;
    if (level) {
        for (int y = 0; y < picture->height; y++)
            isth_row_to_pixels(context->kernels, &walk->result, y, &walk->step, level, picture, y);
        return 1;
    }
    Level last = level_of(walk, walk->result, 0);
    last.side = 2;
    last.pixels = picture;
    return isth_run_program(context, filter, filter->count, &last, &walk->state);
}

int isth_decode_photo(const Context *outer, const IsthmusModel *model, const Container *container, int level,
                      const IsthmusPicture *picture) {
    Pool pool;
    const Context context = scope_in(outer, &pool);
    Walk walk;
    if (start_walk(&walk, &context, model, &container->header, picture->channels)) {
        walk.segments = container->segments;
        decode_pyramid(&walk, level, picture);
    }
    isth_pool_empty(&pool);
    if (!has_failed(outer) && !level && has_texture(outer, walk.model, picture))
        isth_draw_texture(&context, &walk.model->texture, container, &walk.step, picture);
    isth_pool_empty(&pool);
    return !has_failed(outer);
}

/* ---- The encoder's analysis ---- */

typedef struct {
    const IsthmusPicture *picture;
    const Planes *planes;
    Colour factors;
    const uint16_t *shades; /* of a deep picture's values */
} Intake;

static int take_rows(const Context *context, const void *argument, int first, int last) {
    const Intake *intake = argument;
    const IsthmusPicture *picture = intake->picture;
    const int colours = intake->planes->channels;
    uint8_t *packed = isth_allocate(context, (uint64_t)picture->width, (size_t)colours);
    for (int y = first; packed && y < last; y++) {
        const uint8_t *row = picture_row(picture, y);
        for (int i = 0; colours != picture->channels && i < colours; i++)
            for (ptrdiff_t x = 0; x < picture->width; x++)
                packed[x * colours + i] = row[x * picture->channels + i];
        context->kernels->to_samples(plane_row(intake->planes, 0, y), plane_size(intake->planes),
                                     colours == picture->channels ? row : packed, picture->width, colours,
                                     intake->factors.factors);
    }
    return packed != NULL;
}

static int take_deep_rows(const Context *context, const void *argument, int first, int last) {
    const Intake *intake = argument;
    for (int y = first; y < last; y++)
        isth_deep_row_to_samples(intake->picture, y, intake->shades, intake->factors, intake->planes);
    return 1;
}

static int take_picture(const Walk *walk, const Picture *picture, const Level *level) {
    const Context *context = walk->context;
    Intake intake = {picture, &level->planes, isth_to_sample_factors(&walk->step), NULL};
    if (picture->maximum == 255)
        return isth_share(context, picture->height, level->pieces, take_rows, &intake);
    intake.shades = isth_new_shades(context, picture->maximum, walk->step.is_linear);
    if (!intake.shades) return 0;
    return isth_share(context, picture->height, level->pieces, take_deep_rows, &intake);
}

static void repeat_edges(const Planes *planes, int height, int width) {
    for (int colour = 0; colour < planes->channels; colour++)
        for (int y = 0; y < planes->height; y++) {
            int32_t *row = plane_row(planes, colour, y);
            if (y >= height) memcpy(row, row - planes->width, (size_t)width * sizeof *row);
            for (int x = width; x < planes->width; x++) row[x] = row[width - 1];
        }
}

/* Each level's planes after the wavelet and the learned change. */
static int analyse(Walk *walk, const IsthmusPicture *picture) {
    const Context *context = walk->context;
    for (int index = 0; index < LEVELS; index++) {
        Planes *planes = walk->analysed + index;
        const Program *program = walk->model->analysis + index;
        if (!new_planes(walk, index, planes)) return 0;
        const Level level = level_of(walk, *planes, index);
        if (index ? !move_low_band(context, (Move){planes - 1, planes, 1})
                  : !take_picture(walk, picture, &level))
            return 0;
        repeat_edges(planes, index ? planes[-1].height / 2 : walk->header->height,
                     index ? planes[-1].width / 2 : walk->header->width);
        if (!wavelet(context, planes, 0)) return 0;
        if (!on_block_rows(context, &level, choose_block_rows)) return 0;
        if (walk->losses && index < MAPPED_LEVELS &&
            !isth_note_energies(context, planes, index, walk->losses))
            return 0;
        if (!isth_run_program(context, program, program->count, &level, &walk->state)) return 0;
    }
    return 1;
}

/* A grey plane stands for three equal colours, and holds the error of all three. */
static int is_good_enough(const Walk *walk) {
    const int64_t allowed =
        3 * (int64_t)walk->header->width * walk->header->height * WORST_ERROR * WORST_ERROR + 1;
    const int64_t squared_step = (int64_t)walk->step.size * walk->step.size;
    return walk->error < (uint64_t)-scaled_quotient(-allowed, 2 * STEP_BITS + SAMPLE_BITS, squared_step);
}

/* The segments' writers, and then the texture map's. Returns whether the error is within the floor. */
static int encode_at_step(const Context *context, const IsthmusModel *model, const Picture *picture,
                          int colours, const Header *header, Writer writers[SEGMENTS + 1]) {
    Walk walk;
    Losses losses = {0};
    for (int i = 0; i <= SEGMENTS; i++) writers[i].size = 0;
    if (!start_walk(&walk, context, model, header, colours)) return 0;
    walk.writers = writers;
    walk.losses = has_texture(context, walk.model, picture) ? &losses : NULL;
    if (!analyse(&walk, picture)) return 0;
    if (!code_levels(&walk, 0)) return 0;
    if (walk.losses && !isth_write_texture_map(context, &losses, writers + SEGMENTS)) return 0;
    return is_good_enough(&walk);
}

int isth_encode_photo(const Context *outer, const IsthmusModel *model, const IsthmusPicture *picture,
                      int colours, int has_floor, Container *container) {
    if (!((const PhotoModel *)model->weights)->steps)
        return isth_fail(outer, ISTHMUS_BAD_MODEL,
                         "the model file holds only a decoder, so it cannot compress");
    Header header = {.width = picture->width,
                     .height = picture->height,
                     .is_linear = container->header.is_linear,
                     .parameter = container->header.parameter};
    Writer writers[SEGMENTS + 1];
    for (int i = 0; i <= SEGMENTS; i++) writers[i] = (Writer){.context = outer};
    for (;; header.parameter = larger(header.parameter - 128, 0)) {
        Pool pool;
        const Context context = scope_in(outer, &pool);
        const int is_good = encode_at_step(&context, model, picture, colours, &header, writers);
        isth_pool_empty(&pool);
        if (has_failed(outer)) return 0;
        if (is_good || !has_floor || !header.parameter) break;
    }
    container->header.parameter = header.parameter;
    for (int i = 0; i < SEGMENTS; i++) container->segments[i] = written(writers + i);
    if (writers[SEGMENTS].size)
        add_chunk(container, CHUNK_TEXTURE, SEGMENTS - 1, written(writers + SEGMENTS));
    return 1;
}
