/* An open model, of any coding. */
#ifndef ISTHMUS_MODEL_H
#define ISTHMUS_MODEL_H

#include "model/model_file.h"

/* Never changed once it is open, so threads may share it. */
struct IsthmusModel {
    Handle handle;
    IsthmusCoding coding;
    uint8_t id[ID_BYTES];
    char id_text[ISTHMUS_ID_SIZE];
    const char *tune;
    const void *weights; /* the coding's own structure */
};

/* What a coding's loader is given. Whatever it keeps goes in the pool of `lasting`. */
typedef struct {
    const Context *lasting, *scratch;
    const ModelFile *file;
    const Json *decoder; /* the description of that name */
} Loading;

/* `given` if it has the header's id; if it is NULL, the settings' model that has. Then `*opened` is that
 * one too, for the caller to close. */
const IsthmusModel *isth_model_for_file(const Context *context, const Header *header,
                                        const IsthmusModel *given, IsthmusModel **opened);
/* Likewise for encoding: `given` if it serves this coding, or else the default. */
const IsthmusModel *isth_model_for_coding(const Context *context, IsthmusCoding coding,
                                          const IsthmusModel *given, IsthmusModel **opened);

#endif
