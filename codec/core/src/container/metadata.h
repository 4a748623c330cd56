/* The chunks that hold what is kept beside the pixels (docs/format.md, section 5). */
#ifndef ISTHMUS_METADATA_H
#define ISTHMUS_METADATA_H

#include "container/container.h"

int isth_add_metadata(const Context *context, Container *container, const IsthmusMetadata *metadata);
int isth_read_metadata(const Context *context, const Container *container, IsthmusMetadata *metadata);
/* Fills in the blocks' sizes and `missing`, and unpacks nothing. */
int isth_describe_metadata(const Context *context, const Container *container, IsthmusInfo *info);
uint64_t isth_metadata_reading_memory(const Context *context, const Container *container);
uint64_t isth_metadata_writing_memory(const IsthmusMetadata *metadata);
/* Whether `strip` removes it. */
int isth_is_private(int kind);

#endif
