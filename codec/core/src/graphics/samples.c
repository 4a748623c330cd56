/* A colour that nothing proposed is coded a sample at a time (section 7). */
#include "graphics/band.h"

enum { MEDIAN, LINEAR, COPIED, BLENDED, RECALLED, SLOPED };
enum { STEPS = 3, QUIET_LOSS = 25 * 256 };

/* The taps: for each of three channels its own value, and then for each its nearest neighbours. */
enum { TAPPED_CHANNELS = 3, TAPPED_NEIGHBOURS = NN + 1 };

/* What a sample's value is remembered after. The prefix is the pixel's channels so far. */
enum { PREFIX, PREFIX_AND_W, PREFIX_AND_N, PREFIX_AND_CORNER, OTHER_CHANNEL, PREFIX_AND_SHADES, KEYS };

/* One channel of a site. */
typedef struct {
    int channel, step, level;
    Pixel so_far;
    int hints[PREDICTORS], guess, best;
    int surprise; /* how far the channel before was from its guess */
    int spread;   /* how far the hints are from one another */
    int32_t taps[TAPS];
    uint32_t keys[KEYS], slopes;
    int refused[MAX_PROPOSALS + 1], refused_count; /* values that would lead to a refused colour */
} Sample;

static uint32_t signed_class(int value) { return (uint32_t)(2 * bit_length(abs(value)) - (value < 0)); }

static int32_t *tap_weights(Band *band, const Site *site, int channel) {
    return band->mixer.weights.taps[channel][site->activity > 5];
}

static int middle(const Pixel *near, int channel) {
    return (part(near[W], channel) + part(near[N], channel)) / 2;
}

static int linear_hint(Band *band, const Site *site, const Sample *sample) {
    const int32_t *weights = tap_weights(band, site, sample->channel);
    int64_t sum = 1 << 15;
    for (int i = 0; i < TAPS; i++) sum += (int64_t)weights[i] * sample->taps[i];
    sum = (sum >> 16) + middle(site->near, sample->channel);
    return sum < 0 ? 0 : sum > band->maximum ? band->maximum : (int)sum;
}

/* Normalised least mean squares. */
static void train_taps(Band *band, const Site *site, const Sample *sample, int value) {
    int32_t *weights = tap_weights(band, site, sample->channel);
    int64_t energy = 64;
    for (int i = 0; i < TAPS; i++) energy += (int64_t)sample->taps[i] * sample->taps[i];
    const int64_t gain = floor_divide((value - sample->hints[LINEAR]) * ((int64_t)1 << 27), energy);
    for (int i = 0; i < TAPS; i++)
        weights[i] = wrapping_add(weights[i], (int32_t)((gain * sample->taps[i] + (1 << 15)) >> 16));
}

/* The edge of a shape is a blend of two colours, so its first channel tells the others. */
static int blended_hint(const Band *band, const Site *site, const Sample *sample) {
    const int channel = sample->channel, first = part(sample->so_far, 0);
    Pixel nearest = band->latest_novel, farthest = band->latest_novel;
    for (int i = NN; i >= W; i--)
        if (abs(part(site->near[i], 0) - first) <= abs(part(nearest, 0) - first)) nearest = site->near[i];
    const int from = part(nearest, 0);
    for (int i = NN; i >= W; i--)
        if (abs(part(site->near[i], 0) - from) >= abs(part(farthest, 0) - from)) farthest = site->near[i];
    const int span = part(farthest, 0) - from, rise = part(farthest, channel) - part(nearest, channel);
    if (2 * abs(span) <= abs(first - from) || !span) return part(nearest, channel) + first - from;
    return part(nearest, channel) +
           (int)floor_divide(2 * (int64_t)(first - from) * (span < 0 ? -rise : rise) + abs(span),
                             2 * abs(span));
}

static uint16_t *after_prefix(Band *band, const Sample *sample) {
    return band->after_prefix +
           (hash(digest(sample->so_far), (uint32_t)sample->channel) >> (32 - PREFIX_BITS));
}

static int32_t *losses_at(Band *band, const Site *site, int channel) {
    return band->losses[channel][smaller(site->activity * 2 / 3, 7)];
}

static int copied(const Band *band, const Site *site, int channel) {
    if (!site->copy) return part(site->near[W], channel);
    return part(*site->copy, channel) +
           ((part(site->near[W], channel) - part(site->copy[-1], channel) + part(site->near[N], channel) -
             part(site->copy[-band->stride], channel)) >>
            1);
}

static int sloped(const Pixel *near, int channel) {
    return part(near[W], channel) + part(near[N], channel) - part(near[NW], channel);
}

static void predict(Band *band, const Site *site, Sample *sample) {
    const Pixel *near = site->near;
    const int channel = sample->channel;
    int *hints = sample->hints;
    hints[MEDIAN] = median_guess(near, channel);
    hints[LINEAR] = linear_hint(band, site, sample);
    hints[COPIED] = copied(band, site, channel);
    hints[SLOPED] = sloped(near, channel);
    if (channel) {
        const int before = part(sample->so_far, channel - 1);
        if (channel < band->colours) {
            hints[MEDIAN] += before - median_guess(near, channel - 1);
            hints[COPIED] += before - copied(band, site, channel - 1);
        }
        hints[BLENDED] = blended_hint(band, site, sample);
        hints[RECALLED] = *after_prefix(band, sample);
    } else {
        hints[BLENDED] = part(near[N], 0) + part(near[NE], 0) - part(near[NNE], 0);
        hints[RECALLED] = 2 * part(near[N], 0) - part(near[NN], 0);
    }
    const int32_t *losses = losses_at(band, site, channel);
    sample->best = 0;
    for (int i = 0; i < PREDICTORS; i++) {
        hints[i] = clamp(hints[i], 0, band->maximum);
        if (losses[i] < losses[sample->best]) sample->best = i;
    }
    sample->guess = hints[sample->best];
    sample->spread = bit_length(abs(hints[MEDIAN] - hints[LINEAR]) + abs(hints[BLENDED] - hints[LINEAR]));

    const int west = part(near[W], channel), north = part(near[N], channel), corner = part(near[NW], channel);
    const uint32_t prefix = hash(digest(sample->so_far), (uint32_t)(channel + 4 * sample->level));
    const uint32_t before =
        (uint32_t)(channel ? part(sample->so_far, channel - 1) : part(near[W], band->colours - 1));
    sample->keys[PREFIX] = prefix;
    sample->keys[PREFIX_AND_W] = hash(prefix, site->keys[SHAPE_W]);
    sample->keys[PREFIX_AND_N] = hash(prefix, digest(near[N]));
    sample->keys[PREFIX_AND_CORNER] = hash(prefix, site->keys[SHAPE_CORNER]);
    sample->keys[OTHER_CHANNEL] = hash(hash(before, (uint32_t)channel),
                                       channel == 1 ? (uint32_t)part(near[W], 2) : (uint32_t)(north >> 4));
    sample->keys[PREFIX_AND_SHADES] = hash(hash(prefix, (uint32_t)(west >> 5 | north >> 5 << 11)),
                                           (uint32_t)(corner >> 6 | part(near[NE], channel) >> 6 << 11));
    sample->slopes = signed_class(west - corner) | signed_class(north - corner) << 6 |
                     signed_class(part(near[NE], channel) - north) << 12;
    sample->refused_count = 0;
    for (int i = 0; i < site->refused_count; i++) {
        sample->refused[sample->refused_count] = part(site->refused[i], channel);
        sample->refused_count += (site->refused[i] & (((Pixel)1 << 16 * channel) - 1)) == sample->so_far;
    }
}

enum { SCALE_BITS = 7, SIDE_BITS = 14 }; /* that a question's `scale` and a hint's `sides` take */

/* The contexts of a question. The first BIASED_VOTERS mean the same in every picture. */
enum {
    SIDE_OF_LINEAR,
    SIDE_OF_MEDIAN,
    SIDE_OF_BLENDED,
    SIDE_OF_COPIED,
    SIDE_OF_RECALLED,
    SIDES_OF_ALL,
    REFUSED_VALUES,
    AFTER_KEYS, /* one for each */
    SLOPES = AFTER_KEYS + KEYS,
    OFFSET_FROM_LINEAR,
    OFFSET_FROM_GUESS
};

/* Whether the sample is from `cut` to `high`, given that it is from `low` to `high`; or, with `is_guess`,
 * whether it is the guess. `node` names the question among those relative to the guess, or is 0. */
static int ask(Band *band, const Site *site, const Sample *sample, int is_guess, int low, int cut, int high,
               uint32_t node, int yes) {
    const uint32_t activity = (uint32_t)site->activity,
                   surprise = (uint32_t)bit_length(abs(sample->surprise));
    const uint32_t spread = (uint32_t)sample->spread, channel = (uint32_t)sample->channel;
    const int size = is_guess ? 0 : bit_length(high - low);
    const uint32_t scale = (uint32_t)size | (uint32_t)(node != 0) << 5 | (uint32_t)(sample->level > 0) << 6;
    const uint32_t place = hash((uint32_t)cut, is_guess ? 0 : (uint32_t)low + ((uint32_t)high << 16));
    uint32_t sides[PREDICTORS], votes = 0, barred = 0;
    for (int i = 0; i < PREDICTORS; i++) {
        const int hint = sample->hints[i], is_outside = hint < low || hint > high;
        const uint32_t side = is_guess ? signed_class(hint - cut) : signed_class(hint - cut + (hint >= cut));
        sides[i] = scale | side << SCALE_BITS | (uint32_t)is_outside << (SIDE_BITS - 1);
        votes = votes * 3 + (uint32_t)(is_guess ? hint == cut : is_outside ? 0 : 1 + (hint >= cut));
    }
    for (int i = 0; i < sample->refused_count; i++) {
        const int value = sample->refused[i];
        barred |= is_guess ? value == cut : value < low || value > high ? 0 : 1u + (value >= cut);
    }
    const int holds_guess = sample->guess >= low && sample->guess <= high;
    const uint32_t guess_side = holds_guess ? 1u + (sample->guess >= cut) : 0;
    const uint32_t doubt = channel ? surprise : activity;
    uint32_t contexts[VOTERS];
    contexts[SIDE_OF_LINEAR] = sides[LINEAR] | spread / 2 << SIDE_BITS;
    contexts[SIDE_OF_MEDIAN] = sides[MEDIAN] | doubt / 2 << SIDE_BITS;
    contexts[SIDE_OF_BLENDED] = sides[BLENDED] | (uint32_t)(sample->best == BLENDED) << SIDE_BITS;
    contexts[SIDE_OF_COPIED] = sides[COPIED] | (uint32_t)site->unlike / 3 << SIDE_BITS;
    contexts[SIDE_OF_RECALLED] = sides[RECALLED] | (uint32_t)(sample->best == RECALLED) << SIDE_BITS;
    contexts[SIDES_OF_ALL] = votes | (uint32_t)smaller(size, 3) << 10;
    contexts[REFUSED_VALUES] = scale | barred << SCALE_BITS | guess_side << 9 | channel << 11 |
                               (uint32_t)smaller(sample->refused_count, 2) << 13;
    for (int i = 0; i < KEYS; i++) contexts[AFTER_KEYS + i] = hash(sample->keys[i], place);
    contexts[SLOPES] =
        hash(hash(sample->slopes, signed_class(sample->surprise) | channel << 6), sides[SLOPED]);
    contexts[OFFSET_FROM_LINEAR] =
        hash(hash((uint32_t)(cut - sample->hints[LINEAR]), scale), activity | surprise << 5 | channel << 10);
    contexts[OFFSET_FROM_GUESS] =
        hash(hash((uint32_t)(cut - sample->guess), scale), (uint32_t)sample->surprise * 4 + channel);
    const int kind = (is_guess ? FIRST_GUESS : FIRST_SPLIT) + (channel > 0);
    const int first_set =
        is_guess ? sample->best * 4 + (int)channel : smaller(size, 9) * 3 + (node ? 2 : holds_guess);
    return isth_decide(
        &band->mixer, (Kind)kind, contexts, first_set,
        smaller((int)doubt, 9) * 3 + (barred ? 2 : (site->history & W_AND_N_OUTCOMES) == W_AND_N_OUTCOMES),
        yes);
}

/* Values lie on a ladder of steps. In a quiet place it stands on the guess and is searched outwards, so that
 * small errors take few questions. At an edge it stands on 0 and is halved, so that a value meets the same
 * questions whatever was guessed, and the values in use are learned. */
static int code_value(Band *band, const Site *site, const Sample *sample) {
    const int step = sample->step, half = step / 2, guess = sample->guess, maximum = band->maximum;
    const int wanted = part(site->wanted, sample->channel);
    if (ask(band, site, sample, 1, 0, guess, maximum, 0, abs(wanted - guess) <= half)) return guess;
    const int loss = losses_at(band, site, sample->channel)[sample->best];
    const int is_quiet = loss < QUIET_LOSS || maximum > 255;
    const int origin = is_quiet ? guess : 0;
    const int target = (int)floor_divide(wanted - origin + half, step);
    int low = (int)floor_divide(half - origin, step), high = (maximum - origin + half) / step;
    if (is_quiet && low == 0) low = 1;
    if (is_quiet && high == 0) high = -1;
    while (low < high) {
        const int cut = !is_quiet                     ? (low + high + 1) >> 1
                        : low < 0 && high > 0         ? 1
                        : low > 0 && high >= 2 * low  ? 2 * low
                        : high < 0 && low <= 2 * high ? 2 * high + 1
                                                      : (low + high + 1) >> 1;
        const int start = origin - half;
        if (ask(band, site, sample, 0, larger(start + low * step, 0), start + cut * step,
                smaller(start + (high + 1) * step - 1, maximum), (uint32_t)is_quiet, target >= cut))
            low = cut;
        else
            high = cut - 1 - (is_quiet && cut == 1);
    }
    return clamp(origin + low * step, 0, maximum);
}

/* Odd, so that a value is at most half of it, rounded down, from a rung. */
static int step_at(const Band *band, int level) {
    return level ? (band->bound * (level == 1 ? 4 : 10) + 8) / 16 * 2 + 1 : 1;
}

/* The coarsest step that the slack allows. */
static int code_level(Band *band, const Site *site) {
    int level = 0;
    for (; level < STEPS - 1; level++) {
        if (step_at(band, level + 1) == step_at(band, level)) continue;
        uint32_t contexts[VOTERS] = {(uint32_t)site->activity, (uint32_t)site->history,
                                     (uint32_t)(site->refused_count | site->unlike << 4),
                                     (uint32_t)bit_length(difference(site->refused[0], site->near[W]))};
        for (int shape = 0; shape < SHAPES; shape++) contexts[VOTERS - SHAPES + shape] = site->keys[shape];
        for (int i = 0; i < VOTERS; i++) contexts[i] = contexts[i] * 2 + (uint32_t)level;
        if (!isth_decide(&band->mixer, STEP, contexts, level, smaller(site->activity, SETS - 1),
                         step_at(band, level + 1) / 2 <= site->slack))
            break;
    }
    return level;
}

Pixel isth_code_by_samples(Band *band, const Site *site) {
    Sample sample = {.level = band->bound ? code_level(band, site) : 0};
    for (int channel = 0; channel < smaller(band->channels, TAPPED_CHANNELS); channel++)
        for (int i = W; i <= NN; i++)
            sample.taps[TAPPED_CHANNELS + TAPPED_NEIGHBOURS * channel + i] =
                part(site->near[i], channel) - middle(site->near, channel);
    for (int channel = 0; channel < band->channels; channel++) {
        if (channel == band->colours) sample.level = 0;
        sample.channel = channel;
        sample.step = step_at(band, sample.level);
        predict(band, site, &sample);
        const int value = code_value(band, site, &sample);
        int32_t *losses = losses_at(band, site, channel);
        for (int i = 0; i < PREDICTORS; i++) {
            const int error = abs(value - sample.hints[i]);
            losses[i] += ((bit_length(error) + (error > 0)) * 4096 - losses[i]) >> 5;
        }
        train_taps(band, site, &sample, value);
        *after_prefix(band, &sample) = (uint16_t)value;
        if (channel < TAPPED_CHANNELS) sample.taps[channel] = value - middle(site->near, channel);
        sample.surprise = value - sample.guess;
        sample.so_far |= (Pixel)value << 16 * channel;
    }
    band->latest_novel = sample.so_far;
    return sample.so_far;
}
