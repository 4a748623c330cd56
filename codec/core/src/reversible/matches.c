/* A longer match must share both the first three bytes and the last three that are needed, so it lies on two
 * chains, and a step along either rules out all that it passes. One of them is nearly always sparse, even in
 * a flat picture where the other holds the whole window. */
#include "reversible/matches.h"

#include <string.h>

#include "base/fixed_point.h"

enum { STEPS_A_SEARCH = 1024, STEPS_A_BYTE = 32, SPARE_STEPS = 1 << 16 };

Chains *isth_open_chains(const Context *context, Bytes text) {
    Chains *chains = isth_allocate_zeros(context, 1, sizeof *chains);
    if (chains) chains->text = text;
    return chains;
}

static void link_up_to(Chains *chains, uint64_t end) {
    const uint8_t *text = chains->text.data;
    const size_t size = chains->text.size;
    uint32_t place = chains->linked;
    for (; place < end && place + SHORTEST_MATCH <= size; place++) {
        const uint32_t bytes = (uint32_t)(text[place] << 16 | text[place + 1] << 8 | text[place + 2]);
        uint32_t *head = chains->heads + (bytes * 0x9E3779B1u >> (32 - CHAIN_BITS));
        uint32_t back = place + 1 - *head;
        if (!*head || back > FARTHEST_MATCH) back = 0;
        const int ordinal = back ? chains->links[(place - back) % LINK_RING].ordinal + 1 : 0;
        chains->links[place % LINK_RING].back = (uint16_t)back;
        chains->links[place % LINK_RING].ordinal = (uint16_t)ordinal;
        *head = place + 1;
    }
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
    link_up_to(chains, (uint64_t)place + LONGEST_MATCH);
    const uint64_t allowed = SPARE_STEPS + STEPS_A_BYTE * (uint64_t)place;
    const uint64_t left = allowed > chains->spent ? allowed - chains->spent : 0;
    return (Search){chains, place, .steps = left < STEPS_A_SEARCH ? (int)left : STEPS_A_SEARCH};
}

/* The distance of the next place that may match, or 0 if there is none. */
static int next_candidate(Search *search) {
    const int reach = search->place < FARTHEST_MATCH ? (int)search->place : FARTHEST_MATCH;
    while (search->steps) {
        search->steps--;
        const int turn = search->turn;
        if (search->need > SHORTEST_MATCH) search->turn = !turn;
        const uint32_t start = search->place + (uint32_t)(turn ? search->need - SHORTEST_MATCH : 0);
        const int back = search->chains->links[(start - (uint32_t)search->distances[turn]) % LINK_RING].back;
        const int distance = search->distances[turn] += back;
        if (!back || distance > reach) return 0;
        if (distance > search->frontier) return search->frontier = distance;
    }
    search->is_cut = 1;
    return 0;
}

Match isth_next_match(Search *search, int need) {
    Chains *chains = search->chains;
    const uint32_t place = search->place;
    if (need > longest_at(chains, place)) return (Match){0};
    if (need != search->need) search->distances[1] = 0;
    search->need = need;
    const uint8_t *last = chains->text.data + place + need - 1;
    const int steps = search->steps;
    Match match = {0};
    for (int distance = next_candidate(search); distance; distance = next_candidate(search)) {
        const int length = last[-distance] == *last ? isth_match_length(chains, place, distance) : 0;
        if (length < need) continue;
        const int between = chains->links[place % LINK_RING].ordinal -
                            chains->links[(place - (uint32_t)distance) % LINK_RING].ordinal;
        match = (Match){length, distance, (uint16_t)(between - 1)};
        break;
    }
    chains->spent += (uint64_t)(steps - search->steps);
    return match;
}

void isth_find_records(Chains *chains, uint32_t place, Records *records) {
    Search search = isth_start_search(chains, place);
    records->place = place;
    records->count = 0;
    for (Match match = isth_next_match(&search, SHORTEST_MATCH); match.length;
         match = isth_next_match(&search, match.length + 1))
        records->matches[records->count++] = match;
    records->is_cut = search.is_cut;
}
