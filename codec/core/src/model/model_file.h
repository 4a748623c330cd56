/* A model file's tensors, and the hashes over them (docs/model-file.md). */
#ifndef ISTHMUS_MODEL_FILE_H
#define ISTHMUS_MODEL_FILE_H

#include "container/container.h"
#include "model/json.h"

enum { MAX_RANK = 8, ANY_LENGTH = -1 };

typedef struct {
    const char *name;
    const char *type; /* NumPy's code, such as "<i2" */
    int rank, shape[MAX_RANK];
    size_t count;
    Bytes data; /* little-endian and not aligned: see isth_tensor_values */
} StoredTensor;

typedef struct {
    const Json *label;     /* NULL if there is none */
    StoredTensor *tensors; /* in order of name */
    int count;
} ModelFile;

/* Reports a flaw in a model file, and gives 0. */
#define BAD_MODEL(context, ...) \
    isth_fail(context, ISTHMUS_BAD_MODEL, "the model file is damaged: " __VA_ARGS__)

/* From the header alone, which is all that `bytes` need hold. NULL if it is not a model file that this
 * version reads. */
const Json *isth_read_label(const Context *context, Bytes bytes);
int isth_read_tensors(const Context *context, Bytes bytes, ModelFile *file);

/* Over every tensor for the checksum, and over the decoder's for the id. */
void isth_model_digest(const ModelFile *file, int is_id, uint8_t digest[ID_BYTES]);
int isth_is_encoder_only(const char *name);

/* NULL, with nothing reported, if there is none. */
const StoredTensor *isth_tensor_named(const ModelFile *file, const char *name);
/* The tensor of this name, type and shape, which is not empty. A length may be ANY_LENGTH. */
const StoredTensor *isth_find_tensor(const Context *context, const ModelFile *file, const char *name,
                                     const char *type, int rank, const int *shape);
/* A copy of an int16, uint16 or int32 tensor that this machine can index. NULL for a NULL tensor. */
void *isth_tensor_values(const Context *context, const StoredTensor *tensor);
/* The JSON object in a tensor of bytes. */
const Json *isth_read_description(const Context *context, const ModelFile *file, const char *name);
/* A member of such an object; `least` after a failure. */
int isth_whole_number(const Context *context, const Json *object, const char *key, int least, int most);

#endif
