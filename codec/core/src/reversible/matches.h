/* The matches that a DEFLATE writer could have chosen at each place of a known text
 * (docs/reversible-coding.md, section 7). */
#ifndef ISTHMUS_MATCHES_H
#define ISTHMUS_MATCHES_H

#include "reversible/deflate_syntax.h"

enum { CHAIN_BITS = 15, LINK_RING = 1 << 16 };

/* Links each place to the last one whose first few bytes, its key, have the same hash. */
typedef struct {
    uint32_t heads[1 << CHAIN_BITS]; /* one more than the last place with each hash */
    uint16_t backs[LINK_RING];       /* 0 if there is none in reach */
} Links;

typedef struct {
    Bytes text;
    MatchBounds bounds; /* of the present block */
    uint32_t linked;    /* how many places are */
    uint64_t key;       /* the long one, of the last of those */
    uint64_t spent;     /* steps along chains, which the length of the text limits */
    Links short_links, long_links;
    uint16_t ordinals[LINK_RING]; /* one more than that of the place that the short link leads to */
} Chains;

typedef struct {
    int length, distance;
    int depth; /* how many places of the same short hash are nearer: how far a writer must have looked */
} Match;

/* Goes through the matches at one place, from the nearest. */
typedef struct {
    Chains *chains;
    uint32_t place;
    int steps;                         /* that it may still take */
    int need;                          /* the least length that is wanted */
    int turn;                          /* which of the two chains takes the next step */
    int first_distance, last_distance; /* along the chains of the first key, and of the last that is needed */
    int frontier;                      /* no match that is wanted is nearer */
    int is_cut;                        /* it ran out of steps */
} Search;

/* The matches that are longer than every nearer one, from the shortest. */
typedef struct {
    uint32_t place;
    int count, is_cut;
    Match matches[LONGEST_MATCH - SHORTEST_MATCH + 1];
} Records;

/* `text` is shorter than 2^31 bytes. */
Chains *isth_open_chains(const Context *context, Bytes text);
/* Places are searched in order, give or take one. */
Search isth_start_search(Chains *chains, uint32_t place);
/* The next one of at least `need` bytes, which never falls. Its length is 0 if there is none. */
Match isth_next_match(Search *search, int need);
void isth_find_records(Chains *chains, uint32_t place, Records *records);
/* How many bytes, up to the longest match, repeat those `distance` before. */
int isth_match_length(const Chains *chains, uint32_t place, int distance);

#endif
