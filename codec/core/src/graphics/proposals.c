/* Colours that followed the same neighbourhood before are proposed in turn (sections 5 and 6). */
#include "graphics/band.h"

enum {
    LARGE_SHAPES = SHAPE_NEAREST_4 /* the first of them */,
    CANDIDATES = 5,
    MAX_SCORE = 255,
    MAX_CONFIDENCE = 255
};

typedef struct {
    Match match;
    Pixel colour;
    int unlike, merit;
} Candidate;

/* What the band remembers of a site. */
typedef struct {
    Slot *slots[SHAPES];
    Pixel colours[SHAPES];
    int known; /* a bit for each shape */
    Candidate candidates[CANDIDATES];
    int candidate_count;
    Candidate best, rival; /* the rival is the best of those with another colour */
} Memory;

static void look_around(const Band *band, Site *site) {
    static const int REACH[SHAPES - LARGE_SHAPES] = {4, 6, 10, NEIGHBOURS};
    const Pixel *near = site->near;
    uint32_t digests[NEIGHBOURS], key = 0;
    for (int i = 0; i < NEIGHBOURS; i++) {
        site->near[i] = site->at[band->around[i]];
        digests[i] = digest(near[i]);
    }
    site->keys[SHAPE_W] = hash(digests[W], SHAPE_W);
    site->keys[SHAPE_COLUMN] = hash(hash(digests[N], SHAPE_COLUMN), digests[NN]);
    site->keys[SHAPE_CORNER] = hash(hash(digests[W], SHAPE_CORNER), digests[N]);
    site->keys[SHAPE_ROW] = hash(hash(hash(digests[W], SHAPE_ROW), digests[WW]), digests[WWW]);
    for (int shape = LARGE_SHAPES, i = 0; shape < SHAPES; shape++) {
        while (i < REACH[shape - LARGE_SHAPES]) key = key * 0x2C1B3C6Du + digests[i++];
        site->keys[shape] = hash(key, (uint32_t)shape);
    }
    const uint8_t *mark = band->marks + (site->at - band->pixels);
    site->history = 0;
    for (int i = 0; i < 4; i++) site->history |= mark[band->around[i]] >> OUTCOME_SHIFT << 2 * i;
    site->activity = bit_length(difference(near[W], near[NW]) + difference(near[N], near[NW]) +
                                difference(near[N], near[NE]));
}

static void consider(const Band *band, const Site *site, Memory *memory, Match match) {
    if (!match.distance) return;
    for (int i = 0; i < memory->candidate_count; i++)
        if (memory->candidates[i].match.distance == match.distance) return;
    const Pixel *copy = site->at - match.distance;
    int unlike = 0;
    for (int i = 0; i < NEIGHBOURS; i++) unlike += (copy[band->around[i]] != site->near[i]) * (i < 4 ? 2 : 1);
    memory->candidates[memory->candidate_count++] =
        (Candidate){match, *copy, smaller(unlike < 3 ? unlike : 2 + unlike / 3, 7),
                    32 + bit_length(match.score) - unlike};
}

static void recall(Band *band, Site *site, Memory *memory) {
    const int32_t position = (int32_t)(site->at - band->pixels);
    int longest = 0;
    memory->known = memory->candidate_count = 0;
    for (int shape = 0; shape < SHAPES; shape++) {
        const Slot *slot = memory->slots[shape] = band->slots + (site->keys[shape] >> (32 - SLOT_BITS));
        const int is_known = (slot->confidence != 0) & (slot->check == (uint16_t)site->keys[shape]);
        memory->colours[shape] = band->pixels[is_known ? slot->position : 0];
        memory->known |= is_known << shape;
        longest = is_known ? shape : longest;
    }
    consider(band, site, memory, band->match);
    consider(band, site, memory, band->columns[site->x].match);
    consider(band, site, memory, band->columns[site->x + 1].match);
    consider(band, site, memory, band->columns[site->x + 3].match);
    if (longest >= SHAPE_CORNER)
        consider(band, site, memory, (Match){position - (int32_t)memory->slots[longest]->position, 0});

    memory->best = memory->rival = (Candidate){{0, 0}, site->near[W], 7, 0};
    const Candidate *end = memory->candidates + memory->candidate_count;
    for (const Candidate *one = memory->candidates; one < end; one++)
        if (one->merit > memory->best.merit) memory->best = *one;
    for (const Candidate *one = memory->candidates; one < end; one++)
        if (one->merit > memory->rival.merit && one->colour != memory->best.colour) memory->rival = *one;
    site->copy = memory->best.merit ? site->at - memory->best.match.distance : NULL;
    site->unlike = memory->best.unlike;
}

static void propose(Site *site, Pixel colour) {
    int is_new = 1;
    for (int i = 0; i < site->refused_count; i++) is_new &= site->refused[i] != colour;
    site->refused[site->refused_count] = colour;
    site->refused_count += is_new;
}

/* They are listed as refused, which they will be if the list is needed again. */
static void list_proposals(const Band *band, Site *site, const Memory *memory) {
    if (memory->best.unlike == 0) propose(site, memory->best.colour);
    for (int shape = SHAPES - 1; shape >= 0; shape--) {
        if (memory->known >> shape & 1) propose(site, memory->colours[shape]);
        if (shape == LARGE_SHAPES && (memory->best.unlike < 6 || memory->best.match.score))
            propose(site, memory->best.colour);
        if (shape == SHAPE_CORNER && (memory->rival.unlike < 5 || memory->rival.match.score))
            propose(site, memory->rival.colour);
    }
    propose(site, site->near[W]);
    propose(site, site->near[N]);
    if (site->history != ALL_BY_SAMPLES) propose(site, band->left_behind);
}

/* The encoder takes the nearest that serves, with a pull towards the first, which costs least. */
static int choose(const Band *band, const Site *site, int first) {
    int chosen = -1, least = INT32_MAX;
    for (int i = first; i < site->refused_count; i++) {
        if (!serves(band, site->refused[i], site->wanted, site->slack)) continue;
        const int cost = difference(site->refused[i], site->wanted) + (i > first ? site->slack / 2 : 0);
        if (cost < least) {
            least = cost;
            chosen = i;
        }
    }
    return chosen;
}

enum { AGREES = 1 }; /* an opinion's lowest bit; above it are how well the match fits, and its score */

static uint32_t opinion(const Candidate *candidate, Pixel colour) {
    return (uint32_t)((candidate->colour == colour) | candidate->unlike << 1 |
                      (bit_length(candidate->match.score) + 1) / 2 << 4);
}

/* The contexts of an offer. The first BIASED_VOTERS mean the same in every picture; the rest name the colour.
 */
enum {
    AGREEING_SHAPES,
    LARGEST_AGREEING_SHAPE,
    NEIGHBOURS_OUTCOMES,
    DISTANCE_FROM_MEDIAN,
    MATCHES_OPINIONS,
    NEIGHBOURS_TEXTURE,
    PLACE_IN_LIST,
    COLOUR_ALONE,
    COLOUR_AFTER_CORNER,
    COLOUR_AFTER_NEAREST_4,
    COLOUR_AFTER_NEAREST_6,
    COLOUR_AFTER_NEAREST_10,
    COLOUR_AFTER_ALL,
    COLOUR_IN_COLUMN,
    COLOUR_AFTER_W,
    COLOUR_STEPS
};

static int offer(Band *band, const Site *site, const Memory *memory, int index, int ends_run, int yes) {
    const Pixel colour = site->refused[index], *near = site->near;
    const uint8_t *mark = band->marks + (site->at - band->pixels);
    const uint32_t name = digest(colour), history = (uint32_t)site->history, known = (uint32_t)memory->known;
    const uint32_t rank = (uint32_t)smaller(index - ends_run, 3), activity = (uint32_t)site->activity;
    uint32_t votes = 0, same = 0, texture = 0;
    Pixel guess = 0;
    for (int shape = 0; shape < SHAPES; shape++)
        votes |= (uint32_t)(memory->colours[shape] == colour) << shape;
    for (int i = 0; i < 6; i++) same |= (uint32_t)(near[i] == colour) << i;
    for (int i = 0; i < 4; i++) texture |= (mark[band->around[i]] & (uint32_t)LIKENESS) << 2 * i;
    for (int channel = 0; channel < band->channels; channel++)
        guess |= (Pixel)median_guess(near, channel) << 16 * channel;
    votes &= known;
    const uint32_t top = (uint32_t)bit_length((int)votes), longest = (uint32_t)bit_length((int)known);
    const uint32_t confidence = top ? (uint32_t)bit_length(memory->slots[top - 1]->confidence) : 0;
    const uint32_t off = (uint32_t)bit_length(difference(colour, guess));
    const uint32_t best = opinion(&memory->best, colour), rival = opinion(&memory->rival, colour);
    const uint32_t left = (uint32_t)smaller(site->refused_count - 1 - index, 3);
    const uint32_t same_w_n = same & (1 << W | 1 << N), same_four = same & ((1 << WW) - 1);
    const uint32_t contexts[VOTERS] = {
        [AGREEING_SHAPES] = votes | longest << SHAPES,
        [LARGEST_AGREEING_SHAPE] =
            top | confidence << 4 | rank << 8 | (uint32_t)ends_run << 10 | (uint32_t)(top == longest) << 11,
        [NEIGHBOURS_OUTCOMES] = same_w_n | history << 2,
        [DISTANCE_FROM_MEDIAN] = off | activity << 5 | (uint32_t)(top > LARGE_SHAPES) << 10 | same_w_n << 11,
        [MATCHES_OPINIONS] = best | (rival & AGREES) << 7 | (rival >> 2) << 8,
        [NEIGHBOURS_TEXTURE] = same_four | texture << 4,
        [PLACE_IN_LIST] = same | left << 6 | rank << 8,
        [COLOUR_ALONE] = hash(name, rank | (uint32_t)ends_run << 2),
        [COLOUR_AFTER_CORNER] = hash(site->keys[SHAPE_CORNER], name),
        [COLOUR_AFTER_NEAREST_4] = hash(site->keys[SHAPE_NEAREST_4], name),
        [COLOUR_AFTER_NEAREST_6] = hash(site->keys[SHAPE_NEAREST_6], name),
        [COLOUR_AFTER_NEAREST_10] = hash(site->keys[SHAPE_NEAREST_10], name),
        [COLOUR_AFTER_ALL] = hash(site->keys[SHAPE_ALL], name),
        [COLOUR_IN_COLUMN] = hash(hash((uint32_t)site->x, same_w_n), name),
        [COLOUR_AFTER_W] = hash(site->keys[SHAPE_W], name),
        [COLOUR_STEPS] =
            hash(hash(digest(colour - near[W]), digest(near[N] - near[NW])), digest(near[NE] - near[N]))};
    const uint32_t backing = best & AGREES ? 1u + (memory->best.match.score > 7) : 0;
    const uint32_t first_set = top * 3 + backing;
    const uint32_t second_set = (history & W_AND_N_OUTCOMES) * 2 + (rank ? rank > 1 : same_w_n != 0);
    return isth_decide(&band->mixer, rank || ends_run ? LATER_PROPOSAL : FIRST_PROPOSAL, contexts,
                       (int)first_set, (int)second_set, yes);
}

static void learn(Band *band, const Site *site, const Memory *memory, Pixel pixel) {
    for (int shape = 0; shape < SHAPES; shape++) {
        Slot *slot = memory->slots[shape];
        const int confidence = memory->known >> shape & 1 ? slot->confidence : 0;
        const int was_right = memory->colours[shape] == pixel;
        if (!was_right && confidence > 1)
            slot->confidence = (uint16_t)smaller(confidence / 2, 4);
        else
            *slot = (Slot){(uint32_t)(site->at - band->pixels), (uint16_t)site->keys[shape],
                           (uint16_t)(was_right ? smaller(confidence + 1, MAX_CONFIDENCE) : 1)};
    }
    Match next = {memory->best.match.distance, 0};
    int merit = 0;
    for (const Candidate *one = memory->candidates; one < memory->candidates + memory->candidate_count; one++)
        if (one->colour == pixel && one->merit > merit) {
            merit = one->merit;
            next = one->match;
        }
    if (merit && pixel != site->near[W] && pixel != site->near[N])
        next.score = smaller(next.score + 1, MAX_SCORE);
    band->match = band->columns[site->x].match = next;
    if (pixel != site->near[W]) band->left_behind = site->near[W];
}

Pixel isth_code_by_proposals(Band *band, Site *site, int ends_run, int *outcome) {
    Memory memory;
    look_around(band, site);
    recall(band, site, &memory);
    site->refused_count = ends_run;
    list_proposals(band, site, &memory);
    const int chosen = band->mixer.encoder ? choose(band, site, ends_run) : -1;
    int index = ends_run;
    while (index < site->refused_count && !offer(band, site, &memory, index, ends_run, index == chosen))
        index++;
    *outcome = index < site->refused_count ? smaller(index, BY_LATER_PROPOSAL) : BY_SAMPLES;
    const Pixel pixel = *outcome == BY_SAMPLES ? isth_code_by_samples(band, site) : site->refused[index];
    learn(band, site, &memory, pixel);
    return pixel;
}
