/* A longer match must share both its first bytes and the last that are needed, so it lies on two chains, and
 * a step along either rules out all that it passes. One of them is nearly always sparse, even in a flat
 * picture where the other holds the whole window. Long keys keep the chains sparse in a smooth photograph. */
#include "reversible/matches.h"

#include <string.h>

#include "base/fixed_point.h"

enum { SHORT_KEY = SHORTEST_MATCH, LONG_KEY = 6 };
enum { STEPS_A_SEARCH = 1024, STEPS_A_BYTE = 32, SPARE_STEPS = 1 << 16 };

Chains *isth_open_chains(const Context *context, Bytes text) {
    Chains *chains = isth_allocate_zeros(context, 1, sizeof *chains);
    if (!chains) return NULL;
    chains->text = text;
    for (size_t i = 0; i < LONG_KEY - 1; i++)
        chains->key = chains->key << 8 | (i < text.size ? text.data[i] : 0);
    return chains;
}

ALWAYS_INLINE int link_place(Links *links, uint32_t place, uint64_t key) {
    uint32_t *head = links->heads + (key * 0x9E3779B97F4A7C15u >> (64 - CHAIN_BITS));
    const uint32_t back = place + 1 - *head;
    links->backs[place % LINK_RING] = *head && back <= FARTHEST_MATCH ? (uint16_t)back : 0;
    *head = place + 1;
    return links->backs[place % LINK_RING];
}

/* Keys take zeros from past the end of the text. */
static void link_up_to(Chains *chains, uint32_t end) {
    const Bytes text = chains->text;
    uint64_t key = chains->key;
    uint32_t place = chains->linked;
    for (; place < end; place++) {
        const size_t last = (size_t)place + LONG_KEY - 1;
        key = (key << 8 | (last < text.size ? text.data[last] : 0)) % ((uint64_t)1 << 8 * LONG_KEY);
        link_place(&chains->long_links, place, key);
        const int back = link_place(&chains->short_links, place, key >> 8 * (LONG_KEY - SHORT_KEY));
        const uint16_t earlier = chains->ordinals[(place - (uint32_t)back) % LINK_RING];
        chains->ordinals[place % LINK_RING] = back ? (uint16_t)(earlier + 1) : 0;
    }
    chains->key = key;
    chains->linked = place;
}

static int longest_at(const Chains *chains, uint32_t place) {
    const size_t left = chains->text.size - place;
    return left < LONGEST_MATCH ? (int)left : LONGEST_MATCH;
}

int isth_match_length(const Chains *chains, uint32_t place, int distance) {
    const uint8_t *here = chains->text.data + place, *there = here - distance;
    const int longest = longest_at(chains, place);
    int length = 0;
    while (length + 8 <= longest && !memcmp(here + length, there + length, 8)) length += 8;
    while (length < longest && here[length] == there[length]) length++;
    return length;
}

Search isth_start_search(Chains *chains, uint32_t place) {
    link_up_to(chains, place + LONGEST_MATCH);
    const uint64_t allowed = SPARE_STEPS + STEPS_A_BYTE * (uint64_t)place;
    const uint64_t left = allowed > chains->spent ? allowed - chains->spent : 0;
    return (Search){chains, place, .steps = left < STEPS_A_SEARCH ? (int)left : STEPS_A_SEARCH};
}

/* The distance of the next place that may match, or 0 if there is none. */
ALWAYS_INLINE int next_candidate(Search *search, const uint16_t *backs, int last_key) {
    const int reach = smaller((int)search->place, search->chains->bounds.farthest);
    while (search->steps) {
        search->steps--;
        const int turn = search->turn;
        search->turn = last_key && !turn;
        const int last = turn ? search->last_distance : search->first_distance;
        const int back = backs[(search->place + (uint32_t)((turn ? last_key : 0) - last)) % LINK_RING];
        const int distance = last + back;
        if (turn)
            search->last_distance = distance;
        else
            search->first_distance = distance;
        if (!back || distance > reach) return 0;
        if (distance > search->frontier) return search->frontier = distance;
    }
    search->is_cut = 1;
    return 0;
}

Match isth_next_match(Search *kept, int need) {
    Search search = *kept; /* a copy can stay in registers */
    Chains *chains = search.chains;
    const uint32_t place = search.place;
    if (need > longest_at(chains, place)) return (Match){0};
    if (need != search.need) search.last_distance = search.turn = 0;
    if (need >= LONG_KEY && search.need < LONG_KEY) search.first_distance = 0;
    search.need = need;
    const uint16_t *backs = need < LONG_KEY ? chains->short_links.backs : chains->long_links.backs;
    const int last_key = need - (need < LONG_KEY ? SHORT_KEY : LONG_KEY);
    const uint8_t *last_two = chains->text.data + place + need - 2;
    Match match = {0};
    while (match.length < need) {
        const int distance = next_candidate(&search, backs, last_key);
        const int may_match = distance && !memcmp(last_two - distance, last_two, 2);
        match = (Match){may_match ? isth_match_length(chains, place, distance) : 0, distance, 0};
        if (!distance) break;
    }
    const uint16_t *ordinals = chains->ordinals;
    if (match.length)
        match.depth = (uint16_t)(ordinals[place % LINK_RING] -
                                 ordinals[(place - (uint32_t)match.distance) % LINK_RING] - 1);
    chains->spent += (uint64_t)(kept->steps - search.steps);
    *kept = search;
    return match;
}

void isth_find_records(Chains *chains, uint32_t place, Records *records) {
    Search search = isth_start_search(chains, place);
    records->place = place;
    records->count = 0;
    for (Match match = isth_next_match(&search, chains->bounds.shortest); match.length;
         match = isth_next_match(&search, match.length + 1))
        records->matches[records->count++] = match;
    records->is_cut = search.is_cut;
}
