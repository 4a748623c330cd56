#include "model/model_file.h"

#include <stdlib.h>
#include <string.h>

#include "base/checksums.h"

enum { NEWEST_VERSION = 3, LENGTH_BYTES = 8 };

/* safetensors' name for each type, and NumPy's, which ends in the size. */
static const char TYPES[][2][5] = {{"BOOL", "|b1"}, {"U8", "|u1"},  {"I8", "|i1"},  {"U16", "<u2"},
                                   {"I16", "<i2"},  {"F16", "<f2"}, {"U32", "<u4"}, {"I32", "<i4"},
                                   {"F32", "<f4"},  {"U64", "<u8"}, {"I64", "<i8"}, {"F64", "<f8"}};

static size_t item_size(const char *type) { return (size_t)(type[2] - '0'); }

/* A safetensors file is a little-endian length, that much JSON, and then the tensors' bytes. */
static const Json *read_index(const Context *context, Bytes bytes, Bytes *data) {
    uint64_t length = 0;
    if (bytes.size < LENGTH_BYTES) return NULL;
    for (int i = 0; i < LENGTH_BYTES; i++) length |= (uint64_t)bytes.data[i] << 8 * i;
    if (length > bytes.size - LENGTH_BYTES) return NULL;
    *data = (Bytes){bytes.data + LENGTH_BYTES + length, bytes.size - LENGTH_BYTES - (size_t)length};
    const Json *index = isth_parse_json(context, (Bytes){bytes.data + LENGTH_BYTES, (size_t)length});
    return index && index->kind == JSON_OBJECT ? index : NULL;
}

static const Json *label_in(const Context *context, const Json *index) {
    const Json *text =
        isth_json_member(isth_json_member(index, "__metadata__", JSON_OBJECT), "isthmus-model", JSON_STRING);
    return text ? isth_parse_json(context, (Bytes){(const uint8_t *)text->text, strlen(text->text)}) : NULL;
}

const Json *isth_read_label(const Context *context, Bytes bytes) {
    Bytes data;
    const Json *label = label_in(context, read_index(context, bytes, &data));
    const Json *version = isth_json_member(label, "version", JSON_INTEGER);
    if (!version || version->number < 1)
        isth_fail(context, ISTHMUS_BAD_MODEL, "the model file is not an Isthmus model");
    else if (version->number > NEWEST_VERSION)
        isth_fail(context, ISTHMUS_BAD_MODEL, "the model file is of version %llu: it needs a newer Isthmus",
                  (unsigned long long)version->number);
    return has_failed(context) ? NULL : label;
}

static int is_within(const Json *value, uint64_t most) {
    return value->kind == JSON_INTEGER && value->number >= 0 && (uint64_t)value->number <= most;
}

static int read_tensor(const Json *entry, Bytes data, StoredTensor *tensor) {
    const Json *type = isth_json_member(entry, "dtype", JSON_STRING);
    const Json *shape = isth_json_member(entry, "shape", JSON_ARRAY);
    const Json *ends = isth_json_member(entry, "data_offsets", JSON_ARRAY);
    if (!type || !shape || !ends || shape->count > MAX_RANK || ends->count != 2) return 0;
    *tensor = (StoredTensor){.name = entry->key};
    for (size_t i = 0; i < sizeof TYPES / sizeof *TYPES; i++)
        if (!strcmp(type->text, TYPES[i][0])) tensor->type = TYPES[i][1];
    uint64_t count = 1;
    EACH_MEMBER(length, shape) {
        if (!is_within(length, ISTHMUS_MAX_MODEL_BYTES) || count > ISTHMUS_MAX_MODEL_BYTES) return 0;
        tensor->shape[tensor->rank++] = (int)length->number;
        count *= (uint64_t)length->number;
    }
    const Json *start = ends->first, *end = start->next;
    if (!tensor->type || !is_within(end, data.size) || !is_within(start, (uint64_t)end->number)) return 0;
    tensor->count = (size_t)count;
    tensor->data = (Bytes){data.data + start->number, (size_t)(end->number - start->number)};
    return count * item_size(tensor->type) == tensor->data.size;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const StoredTensor *)a)->name, ((const StoredTensor *)b)->name);
}

int isth_read_tensors(const Context *context, Bytes bytes, ModelFile *file) {
    if (bytes.size > ISTHMUS_MAX_MODEL_BYTES)
        return isth_fail(context, ISTHMUS_BAD_MODEL, "the model file is over the limit of %d MiB",
                         ISTHMUS_MAX_MODEL_BYTES >> 20);
    Bytes data = {NULL, 0};
    const Json *index = read_index(context, bytes, &data);
    if (!index) return BAD_MODEL(context, "its index is malformed");
    *file = (ModelFile){label_in(context, index),
                        isth_allocate(context, (uint64_t)index->count, sizeof *file->tensors), 0};
    if (!file->tensors) return 0;
    uint64_t total = 0;
    EACH_MEMBER(entry, index) {
        if (!strcmp(entry->key, "__metadata__")) continue;
        if (!read_tensor(entry, data, file->tensors + file->count))
            return BAD_MODEL(context, "the tensor '%s' is cut short or malformed", entry->key);
        total += file->tensors[file->count++].data.size;
    }
    if (total != data.size) return BAD_MODEL(context, "its tensors do not add up to its size");
    qsort(file->tensors, (size_t)file->count, sizeof *file->tensors, by_name);
    for (int i = 1; i < file->count; i++)
        if (!by_name(file->tensors + i - 1, file->tensors + i))
            return BAD_MODEL(context, "two tensors are named '%s'", file->tensors[i].name);
    return 1;
}

/* ---- The hashed text is what Python's json.dumps writes: ASCII, with a space after each comma. ---- */

static void hash_text(Sha256 *hash, const char *text) { isth_sha256_add(hash, text, strlen(text)); }

static void hash_digits(Sha256 *hash, int number, int base, int least) {
    if (number >= base || least > 1) hash_digits(hash, number / base, base, least - 1);
    isth_sha256_add(hash, &"0123456789abcdef"[number % base], 1);
}

static void hash_code_point(Sha256 *hash, int point) {
    static const char SPECIAL[] = "\"\\\b\f\n\r\t";
    const char *special = point && point < 0x80 ? strchr(SPECIAL, point) : NULL;
    if (special) {
        hash_text(hash, (char[]){'\\', "\"\\bfnrt"[special - SPECIAL], '\0'});
    } else if (point >= ' ' && point <= '~') {
        hash_text(hash, (char[]){(char)point, '\0'});
    } else if (point <= 0xFFFF) {
        hash_text(hash, "\\u");
        hash_digits(hash, point, 16, 4);
    } else {
        hash_code_point(hash, 0xD800 | ((point - 0x10000) >> 10 & 0x3FF));
        hash_code_point(hash, 0xDC00 | (point & 0x3FF));
    }
}

static void hash_name(Sha256 *hash, const char *name) {
    for (const uint8_t *at = (const uint8_t *)name; *at;) {
        int trailing = (*at >= 0xC0) + (*at >= 0xE0) + (*at >= 0xF0);
        int point = *at++ & (trailing ? 0x3F >> trailing : 0xFF);
        for (; trailing && *at >> 6 == 2; trailing--) point = point << 6 | (*at++ & 0x3F);
        hash_code_point(hash, point);
    }
}

int isth_is_encoder_only(const char *name) {
    return !strncmp(name, "analysis/", 9) || !strncmp(name, "encoder/", 8) || !strncmp(name, "training/", 9);
}

void isth_model_digest(const ModelFile *file, int is_id, uint8_t digest[ID_BYTES]) {
    Sha256 hash;
    isth_sha256_start(&hash);
    for (const StoredTensor *tensor = file->tensors; tensor < file->tensors + file->count; tensor++) {
        if (is_id && isth_is_encoder_only(tensor->name)) continue;
        hash_text(&hash, "[\"");
        hash_name(&hash, tensor->name);
        hash_text(&hash, "\", \"");
        hash_text(&hash, tensor->type);
        hash_text(&hash, tensor->rank ? "\", [" : "\", [1"); /* a scalar counts as one of length 1 */
        for (int i = 0; i < tensor->rank; i++) {
            hash_text(&hash, i ? ", " : "");
            hash_digits(&hash, tensor->shape[i], 10, 1);
        }
        hash_text(&hash, "]]");
        isth_sha256_add(&hash, tensor->data.data, tensor->data.size);
    }
    isth_sha256_finish(&hash);
    for (int i = 0; i < ID_BYTES; i++) digest[i] = (uint8_t)(hash.state[i / 4] >> (24 - 8 * (i % 4)));
}

/* ---- For the codings ---- */

const StoredTensor *isth_tensor_named(const ModelFile *file, const char *name) {
    const StoredTensor key = {.name = name};
    return bsearch(&key, file->tensors, (size_t)file->count, sizeof key, by_name);
}

const StoredTensor *isth_find_tensor(const Context *context, const ModelFile *file, const char *name,
                                     const char *type, int rank, const int *shape) {
    const StoredTensor *tensor = isth_tensor_named(file, name);
    if (!tensor) {
        BAD_MODEL(context, "the tensor '%s' is missing", name);
        return NULL;
    }
    int fits = tensor->count && tensor->rank == rank && !strcmp(tensor->type, type);
    for (int i = 0; fits && i < rank; i++) fits = shape[i] == ANY_LENGTH || shape[i] == tensor->shape[i];
    if (!fits) BAD_MODEL(context, "the tensor '%s' has the wrong type or shape", name);
    return fits ? tensor : NULL;
}

void *isth_tensor_values(const Context *context, const StoredTensor *tensor) {
    void *values = tensor ? isth_allocate(context, tensor->count, item_size(tensor->type)) : NULL;
    if (!values) return NULL;
    const uint8_t *from = tensor->data.data;
    if (item_size(tensor->type) == 2)
        for (size_t i = 0; i < tensor->count; i++, from += 2)
            ((uint16_t *)values)[i] = (uint16_t)(from[0] | from[1] << 8);
    else
        for (size_t i = 0; i < tensor->count; i++, from += 4)
            ((uint32_t *)values)[i] =
                from[0] | (uint32_t)from[1] << 8 | (uint32_t)from[2] << 16 | (uint32_t)from[3] << 24;
    return values;
}

const Json *isth_read_description(const Context *context, const ModelFile *file, const char *name) {
    const StoredTensor *tensor = isth_find_tensor(context, file, name, "|u1", 1, (int[]){ANY_LENGTH});
    const Json *description = tensor ? isth_parse_json(context, tensor->data) : NULL;
    if (description && description->kind == JSON_OBJECT) return description;
    BAD_MODEL(context, "'%s' is not a JSON object of at most %d MiB", name, MAX_JSON_BYTES >> 20);
    return NULL;
}

int isth_whole_number(const Context *context, const Json *object, const char *key, int least, int most) {
    const Json *value = isth_json_member(object, key, JSON_INTEGER);
    if (value && value->number >= least && value->number <= most) return (int)value->number;
    BAD_MODEL(context, "'%s' is out of range", key);
    return least;
}
