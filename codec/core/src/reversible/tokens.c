/* Nothing here knows any one writer. The contexts are the things that writers go by: how long and how far a
 * match is, how deep they must have looked, whether the next byte starts a better one, and what each way
 * costs in the block's own codes. */
#include "reversible/tokens.h"

enum { LONGEST_RECORD, SHORTER_RECORD, SAME_DISTANCE, RANKED, SPELLED_OUT }; /* the ways to code a match */
enum { IS_SAME_DISTANCE, STRAY_LENGTH, STRAY_RANK, STRAY_DISTANCE };         /* the questions of ASK_STRAY */
enum { NO_PLACE = -1, PRICED_BYTES = 8 };

/* What the questions about one token share. */
typedef struct {
    const Records *records;
    Match longest; /* all zeros if there is no record */
    Match seen;    /* the longest within the writer's horizon */
    int gain;      /* how the next byte's longest compares */
    int seen_gain;
    int next_depth;
    uint32_t bytes; /* the next four */
} Outlook;

TokenModel *isth_open_token_model(const Context *context, Mixer *mixer, Bytes text) {
    TokenModel *model = isth_allocate_zeros(context, 1, sizeof *model);
    Chains *chains = isth_open_chains(context, text);
    if (!model || !chains) return NULL;
    model->mixer = mixer;
    model->chains = chains;
    return model;
}

void isth_start_tokens(TokenModel *model, const DeflateBlock *block) {
    model->chains->bounds = isth_match_bounds(block);
    model->records[0].place = model->records[1].place = (uint32_t)NO_PLACE;
}

/* 0 to 17. */
static int grade(int length) {
    if (length == LONGEST_MATCH) return 17;
    return length < 12 ? length : 8 + smaller(bit_length(length), 8);
}

/* Zeros past the end. */
static uint32_t four_bytes(Bytes text, uint32_t place) {
    uint32_t bytes = 0;
    for (size_t at = place; at < (size_t)place + 4; at++)
        bytes = bytes << 8 | (at < text.size ? text.data[at] : 0);
    return bytes;
}

static const Records *records_at(TokenModel *model, uint32_t place) {
    Records *records = model->records + place % 2;
    if (records->place != place) isth_find_records(model->chains, place, records);
    return records;
}

static Match longest_within(const Records *records, int depth) {
    int count = records->count;
    while (count && records->matches[count - 1].depth > depth) count--;
    return count ? records->matches[count - 1] : (Match){0};
}

/* 0 to 6. */
static int compare(Match next, Match here) {
    return next.length ? 3 + clamp(next.length - here.length, -2, 3) : 0;
}

static Outlook outlook_from(TokenModel *model, const Records *records) {
    Outlook outlook = {.records = records,
                       .longest = longest_within(records, UINT16_MAX),
                       .seen = longest_within(records, model->horizon),
                       .bytes = four_bytes(model->chains->text, model->place)};
    if (!records->count || outlook.seen.length == LONGEST_MATCH) return outlook;
    const Records *next = records_at(model, model->place + 1);
    const Match seen_next = longest_within(next, model->horizon);
    outlook.gain = compare(longest_within(next, UINT16_MAX), outlook.longest);
    outlook.seen_gain = compare(seen_next, outlook.seen);
    outlook.next_depth = bit_length(seen_next.depth);
    return outlook;
}

/* The bits that a match saves over literals, as far as it is a near thing: 0 to 24. */
static int saving_of(const TokenModel *model, const DeflateBlock *block, Match match) {
    if (!match.length) return 0;
    const uint8_t *text = model->chains->text.data + model->place;
    int saving =
        larger(match.length - PRICED_BYTES, 0) - isth_match_bits(block, match.length, match.distance);
    for (int i = 0; i < smaller(match.length, PRICED_BYTES); i++) {
        const int bits = block->literals.lengths[text[i]];
        saving += bits ? bits : LONGEST_CODE + 1;
    }
    return 8 + clamp(saving, -8, 16);
}

static int code_is_match(TokenModel *model, const DeflateBlock *block, const Outlook *outlook, int yes) {
    const Match longest = outlook->longest, seen = outlook->seen;
    const Match nearest = outlook->records->count ? outlook->records->matches[0] : longest;
    const int length = grade(longest.length), seen_length = grade(seen.length);
    const int gain = outlook->gain, seen_gain = outlook->seen_gain;
    const int saving = saving_of(model, block, longest), nearest_saving = saving_of(model, block, nearest);
    const int has_no_word = !block->literals.lengths[outlook->bytes >> 24];
    const Question question = {
        .topic = ASK_IS_MATCH,
        .set = 4 * seen_gain + smaller(seen.length / 2, 3),
        .contexts = {pair(seen_length, seen_gain), pair(length, gain),
                     triple(seen_length, seen_gain, bit_length(larger(seen.distance - 1, 0))),
                     triple(seen_length, seen_gain, outlook->next_depth),
                     triple(seen_length, grade(model->passed), bit_length(seen.depth)),
                     triple(saving, gain, has_no_word), triple(saving, nearest_saving, length),
                     triple(length, gain, model->history & 15),
                     triple(seen_length, seen_gain, grade(model->last_length)),
                     triple(grade(nearest.length), seen_gain, nearest.distance),
                     triple(length, gain, longest.distance), triple(length, gain, bit_length(longest.depth)),
                     pair(length, (int)(outlook->bytes >> 16)),
                     hash(outlook->bytes, pair(longest.length, model->last_length)),
                     triple(saving, model->passed > 0, model->history & 3),
                     pair(seen_gain, model->history & 0xFFF)}};
    yes = isth_code_answer(model->mixer, &question, yes);
    model->history = (2 * model->history + yes) & 0xFFF;
    return yes;
}

static int code_is_record(TokenModel *model, const DeflateBlock *block, const Outlook *outlook, int index,
                          int yes) {
    const Records *records = outlook->records;
    const Match own = records->matches[index], nearer = index ? records->matches[index - 1] : (Match){0};
    const int length = grade(own.length), depth = bit_length(own.depth);
    const int refused = smaller(records->count - 1 - index, 3), left = smaller(index, 3);
    const int is_seen = own.depth <= model->horizon, is_same = own.distance == model->last_distance;
    const int lead = grade(own.length - nearer.length);
    const int dearer = index ? 16 + clamp(isth_match_bits(block, own.length, own.distance) -
                                              isth_match_bits(block, nearer.length, nearer.distance),
                                          -15, 15)
                             : 0;
    const Question question = {
        .topic = ASK_IS_RECORD,
        .set = 16 * is_seen + 4 * refused + left,
        .contexts = {
            triple(is_seen, refused, left), pair(depth, length), triple(depth, grade(model->passed), left),
            triple(depth, grade(nearer.length), refused), triple(lead, dearer, refused),
            triple(is_same, left, model->last_way), triple(length, lead, dearer), (uint32_t)own.distance,
            pair(own.length, own.distance), pair(nearer.distance, lead),
            triple(lead, bit_length(own.distance), bit_length(nearer.distance)),
            triple(is_same, grade(model->last_length), length), triple(outlook->gain, length, refused),
            hash(outlook->bytes, pair(own.length, refused)),
            hash(four_bytes(model->chains->text, model->place + (uint32_t)own.length - 2), (uint32_t)lead),
            pair(own.depth, left)}};
    return isth_code_answer(model->mixer, &question, yes);
}

/* A writer that plans ahead may end a match early, where a better one starts. */
static int code_length_within(TokenModel *model, const DeflateBlock *block, Match match, int length) {
    if (match.length <= SHORTEST_MATCH) return match.length;
    const Bytes text = model->chains->text;
    const uint32_t end = model->place + (uint32_t)match.length;
    const uint32_t before = four_bytes(text, end - 4), around = four_bytes(text, end - 2);
    const int reach = grade(match.length);
    const int dearer = 16 + clamp(isth_match_bits(block, match.length, match.distance) -
                                      isth_match_bits(block, match.length - 1, match.distance),
                                  -15, 15);
    const Question question = {
        .topic = ASK_SHORTFALL,
        .set = reach,
        .contexts = {0, (uint32_t)reach, (uint32_t)match.length, pair(reach, dearer),
                     pair(reach, grade(model->last_length)), pair(reach, model->last_way),
                     pair(match.length, model->last_length), pair(match.length, match.distance),
                     pair(reach, bit_length(match.distance)), before, around, around >> 8,
                     around >> 8 & 0xFFFF, hash(before, around), hash(around, (uint32_t)match.length),
                     hash(before, four_bytes(text, end))}};
    return match.length - isth_code_number(model->mixer, &question, match.length - length);
}

/* A stray match is one that a nearer one equals, or that the search did not reach. */
static Question about_stray(const TokenModel *model, const Outlook *outlook, int which, int detail) {
    const Match longest = outlook->longest;
    const int length = grade(longest.length);
    return (Question){
        .topic = ASK_STRAY,
        .question = which,
        .set = which,
        .contexts = {0, (uint32_t)detail, pair(grade(detail), length), pair(detail, longest.length),
                     pair(grade(detail), model->last_way), pair(grade(detail), grade(model->last_length)),
                     pair(grade(detail), outlook->records->is_cut), pair(detail, model->last_length),
                     pair(grade(detail), longest.distance), pair(grade(detail), model->last_distance),
                     triple(grade(detail), length, bit_length(longest.depth)),
                     hash(outlook->bytes, (uint32_t)detail),
                     hash(outlook->bytes, pair(detail, longest.length))}};
}

/* One more than the number of nearer matches that are as long, or 0 if the search does not reach it. */
static int rank_of(Chains *chains, uint32_t place, Token token) {
    const uint64_t spent = chains->spent;
    Search search = isth_start_search(chains, place);
    int rank = 1;
    Match match = isth_next_match(&search, token.length);
    for (; match.length && match.distance != token.distance; rank++)
        match = isth_next_match(&search, token.length);
    chains->spent = spent; /* the decoder does not make this search */
    return match.length ? rank : 0;
}

static int distance_at_rank(Chains *chains, uint32_t place, int length, int rank) {
    Search search = isth_start_search(chains, place);
    Match match = isth_next_match(&search, length);
    for (; match.length && rank > 1; rank--) match = isth_next_match(&search, length);
    return match.distance;
}

/* The distance is 0 if it is not valid. */
static Token code_stray(TokenModel *model, const DeflateBlock *block, const Outlook *outlook, Token token) {
    Mixer *mixer = model->mixer;
    Chains *chains = model->chains;
    const uint32_t place = model->place;
    Match same = {.distance = model->last_distance};
    if (same.distance) same.length = isth_match_length(chains, place, same.distance);
    Question question = about_stray(model, outlook, IS_SAME_DISTANCE, same.length);
    if (same.length >= SHORTEST_MATCH &&
        isth_code_answer(mixer, &question, token.distance == same.distance)) {
        token.length = code_length_within(model, block, same, token.length);
        token.distance = same.distance;
        model->last_way = SAME_DISTANCE;
        return token;
    }
    const int lead = token.length - outlook->longest.length;
    question = about_stray(model, outlook, STRAY_LENGTH, 0);
    const int folded = isth_code_number(mixer, &question, lead > 0 ? 2 * lead - 1 : -2 * lead);
    token.length = outlook->longest.length + (folded % 2 ? (folded + 1) / 2 : -folded / 2);
    if (token.length < SHORTEST_MATCH || token.length > LONGEST_MATCH) return (Token){0};

    question = about_stray(model, outlook, STRAY_RANK, token.length);
    const int rank = isth_code_number(mixer, &question, mixer->encoder ? rank_of(chains, place, token) : 0);
    question = about_stray(model, outlook, STRAY_DISTANCE, token.length);
    token.distance = rank ? distance_at_rank(chains, place, token.length, rank)
                          : isth_code_number(mixer, &question, token.distance);
    model->last_way = rank ? RANKED : SPELLED_OUT;
    const int is_in_reach = token.distance <= FARTHEST_MATCH && (uint32_t)token.distance <= place;
    return is_in_reach && isth_match_length(chains, place, token.distance) >= token.length ? token
                                                                                           : (Token){0};
}

static Token code_match(TokenModel *model, const DeflateBlock *block, const Outlook *outlook, Token token) {
    const Records *records = outlook->records;
    for (int index = records->count - 1; index >= 0; index--) {
        const Match record = records->matches[index];
        if (!code_is_record(model, block, outlook, index, token.distance == record.distance)) continue;
        token.length = code_length_within(model, block, record, token.length);
        token.distance = record.distance;
        model->horizon = larger(model->horizon, record.depth);
        model->last_way = index == records->count - 1 ? LONGEST_RECORD : SHORTER_RECORD;
        return token;
    }
    return code_stray(model, block, outlook, token);
}

Token isth_code_token(TokenModel *model, const DeflateBlock *block, Token token) {
    const Records *records = model->chains->bounds.farthest ? records_at(model, model->place) : NULL;
    int is_match = 0, passed = 0;
    if (records && (records->count || records->is_cut)) {
        const Outlook outlook = outlook_from(model, records);
        is_match = code_is_match(model, block, &outlook, token.distance > 0);
        if (is_match)
            token = code_match(model, block, &outlook, token);
        else
            passed = outlook.seen.length;
    }
    if (is_match) {
        if (!token.distance || token.length < SHORTEST_MATCH) return (Token){0};
        if (token.length == LONGEST_MATCH)
            token.is_padded = isth_code_field(model->mixer, FIELD_IS_PADDED, 0, token.is_padded);
        model->last_distance = token.distance;
    } else {
        token = (Token){.length = 1, .literal = model->chains->text.data[model->place]};
    }
    model->passed = passed;
    model->last_length = token.length;
    model->place += (uint32_t)token.length;
    return token;
}
