#include "photo/texture_map.h"

#include <stdlib.h>

#include "base/streams.h"
#include "photo/adaptive.h"
#include "photo/stage.h"

enum { LEAST_SHOWN = 2 }; /* the sum of a block's losses */

/* What a line or an edge loses is not grain, so a cell counts half once its details have this variance, in
 * squared pixel values. The finest level's loss is then about that of the block's cleanest cells. */
static const int HALVING_VARIANCE[MAPPED_LEVELS] = {2, 48};

/* ---- The encoder's measure ---- */

typedef struct {
    const Planes *planes;
    uint32_t *energies;
    /* For the losses. */
    int side;         /* of a block, in cells */
    int64_t variance; /* the energy of a cell whose details have a variance of one squared pixel value */
    int64_t halving;  /* likewise, for HALVING_VARIANCE */
    const Blocks *losses;
} Survey;

static int note_energy_rows(const Context *context, const void *argument, int first, int last) {
    const Survey *survey = argument;
    const int cells = survey->planes->width / 4;
    for (int y = first; y < last; y++)
        context->kernels->energies(survey->energies + (ptrdiff_t)y * cells,
                                   plane_row(survey->planes, 0, 4 * y), cells);
    return 1;
}

int isth_note_energies(const Context *context, const Planes *planes, int level, Losses *losses) {
    const int rows = planes->height / 4;
    const Survey survey = {.planes = planes,
                           .energies = isth_allocate(context, (uint64_t)rows, (size_t)planes->width)};
    if (!survey.energies) return 0;
    losses->energies[level] = survey.energies;
    return isth_share(context, rows, divide_up(rows, BLOCK_SIDE), note_energy_rows, &survey);
}

/* A loss of n is a standard deviation of 2^(2n / 3) / 2 pixel values, so a quarter is 1.26 in variance. */
static uint8_t in_quarters(int64_t lost, int64_t variance) {
    uint8_t quarters = 0;
    for (int64_t bound = 64 * variance; bound <= 256 * lost && quarters <= 4 * GREATEST_LOSS; quarters++)
        bound = bound * 63 / 50;
    return quarters;
}

static int note_loss_rows(const Context *context, const void *argument, int first, int last) {
    const Survey *survey = argument;
    const int side = survey->side, rows = survey->planes->height / 4, cells = survey->planes->width / 4;
    uint32_t *kept = isth_allocate(context, (uint64_t)side * (uint64_t)cells, sizeof *kept);
    if (!kept) return 0;
    for (int row = first; row < last; row++) {
        const int top = row * side, height = smaller(side, rows - top);
        const uint32_t *had = survey->energies + (ptrdiff_t)top * cells;
        for (int y = 0; y < height; y++)
            context->kernels->energies(kept + y * cells, plane_row(survey->planes, 0, 4 * (top + y)), cells);
        for (int column = 0; column < survey->losses->columns; column++) {
            const int left = column * side, width = smaller(side, cells - left);
            int64_t lost = 0, weights = 1;
            for (int y = 0; y < height; y++)
                for (int at = y * cells + left; at < y * cells + left + width; at++) {
                    const int64_t weight = 65536 * survey->halving / (survey->halving + had[at]);
                    lost += weight * ((int64_t)had[at] - kept[at]);
                    weights += weight;
                }
            block_row(survey->losses, row)[column] = in_quarters(lost / weights, survey->variance);
        }
    }
    return 1;
}

int isth_note_losses(const Context *context, const Planes *planes, int level, const Step *step,
                     const Header *header, Losses *losses) {
    Blocks *blocks = losses->losses + level;
    if (!isth_new_blocks(context, header->width, header->height, blocks)) return 0;
    /* Twelve details, each of which stands for three colours. */
    const int64_t variance = ((int64_t)36 << 2 * (SAMPLE_BITS + STEP_BITS)) / step->size / step->size + 1;
    const Survey survey = {planes,
                           losses->energies[level],
                           BLOCK_SIDE / 4 >> level,
                           variance,
                           HALVING_VARIANCE[level] * variance,
                           blocks};
    return isth_share(context, blocks->rows, divide_up(blocks->rows, 4), note_loss_rows, &survey);
}

/* The encoder's value. It leans to the guess, which is cheap to send, but never marks a clean block. */
static int choose_loss(const Losses *losses, ptrdiff_t at, int level, int guess) {
    const int quarters = losses->losses[level].marks[at], nearest = (quarters + 1) / 4;
    if (nearest + (losses->losses[1 - level].marks[at] + 1) / 4 < LEAST_SHOWN) return 0;
    return quarters >= 4 * guess - 2 && quarters <= 4 * guess + 3 ? guess : nearest;
}

/* ---- The stream ---- */

typedef struct {
    Tally differs[3], is_lower[3], goes_on[2];
} Tallies;

static int sign_of(int x) { return (x > 0) - (x < 0); }

static int code_loss(Stream stream, Tallies *tallies, int unrest, int lean, int guess, int loss) {
    if (!code_answer(stream, tallies->differs + smaller(unrest, 2), loss != guess)) return guess;
    int is_lower = guess == GREATEST_LOSS;
    if (guess > 0 && !is_lower) is_lower = code_answer(stream, tallies->is_lower + 1 + lean, loss < guess);
    const int way = is_lower ? -1 : 1, end = is_lower ? 0 : GREATEST_LOSS;
    int value = guess + way;
    while (value != end && code_answer(stream, tallies->goes_on + (unrest > 1), value != loss)) value += way;
    return value;
}

/* `losses` is NULL when decoding. Returns whether any block is marked. */
static int code_map(Stream stream, const Blocks *map, const Losses *losses) {
    Tallies tallies[MAPPED_LEVELS] = {0};
    int any = 0;
    for (int y = 0; y < map->rows; y++)
        for (int x = 0; x < map->columns; x++) {
            uint8_t *mark = block_row(map, y) + x;
            const int left = x ? mark[-1] : y ? mark[-map->columns] : 0;
            const int above = y ? mark[-map->columns] : left;
            int surprise = 0;
            for (int level = 0; level < MAPPED_LEVELS; level++) {
                const int a = loss_in(left, level), b = loss_in(above, level);
                const int between = (a + b + (a > b)) / 2;
                const int guess = clamp(between + surprise - sign_of(surprise), 0, GREATEST_LOSS);
                const int wanted = losses ? choose_loss(losses, mark - map->marks, level, guess) : 0;
                const int loss = code_loss(stream, tallies + level, abs(a - b) + abs(surprise),
                                           sign_of(level ? surprise : b - a), guess, wanted);
                *mark = (uint8_t)(*mark | loss << LOSS_BITS * level);
                surprise = loss - guess;
            }
            any |= *mark;
        }
    return any != 0;
}

int isth_write_texture_map(const Context *context, const Losses *losses, Writer *writer) {
    Blocks map;
    isth_new_blocks(context, losses->losses->columns * BLOCK_SIDE, losses->losses->rows * BLOCK_SIDE, &map);
    RangeEncoder *encoder = isth_open_streams(context, 1);
    if (has_failed(context)) return 0;
    if (!code_map((Stream){encoder, NULL}, &map, losses)) return 1;
    return isth_join_streams(writer, encoder, 1);
}

int isth_read_texture_map(const Context *context, const Container *container, Blocks *map) {
    const Chunk *chunk = isth_find_chunk(container, CHUNK_TEXTURE);
    *map = (Blocks){0};
    if (!chunk) return 1;
    isth_new_blocks(context, container->header.width, container->header.height, map);
    RangeDecoder *decoder = isth_split_streams(context, chunk->payload, 1);
    if (has_failed(context)) return 0;
    code_map((Stream){NULL, decoder}, map, NULL);
    return isth_check_streams(context, decoder, 1);
}
