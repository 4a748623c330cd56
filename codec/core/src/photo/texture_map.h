/* How much fine detail each block lost in coding (docs/photo-coding.md, section 8). */
#ifndef ISTHMUS_TEXTURE_MAP_H
#define ISTHMUS_TEXTURE_MAP_H

#include "container/container.h"
#include "photo/blocks.h"

/* The map is Blocks whose mark holds a loss for each of the two finest levels. */
enum { MAPPED_LEVELS = 2, LOSS_BITS = 4, GREATEST_LOSS = 9 };

static inline int loss_in(int mark, int level) { return mark >> LOSS_BITS * level & ((1 << LOSS_BITS) - 1); }

/* What the encoder learns on its way. */
typedef struct {
    uint32_t *energies[MAPPED_LEVELS]; /* of each cell's luma details, before the analysis changed them */
    Blocks losses[MAPPED_LEVELS];      /* in quarters of the map's unit */
} Losses;

/* Call the first with a level's planes straight after the wavelet, and the second once they are coded. */
int isth_note_energies(const Context *context, const Planes *planes, int level, Losses *losses);
int isth_note_losses(const Context *context, const Planes *planes, int level, const Step *step,
                     const Header *header, Losses *losses);

/* Writes nothing if no block lost enough to show. */
int isth_write_texture_map(const Context *context, const Losses *losses, Writer *writer);
/* Leaves the map with no marks if the file has none. */
int isth_read_texture_map(const Context *context, const Container *container, Blocks *map);

#endif
