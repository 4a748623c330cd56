/* Reads the JSON in a model file into a tree. */
#ifndef ISTHMUS_JSON_H
#define ISTHMUS_JSON_H

#include "base/bytes.h"

enum { MAX_JSON_BYTES = 2 << 20 };

/* JSON_OTHER is null, or a number that is not a whole one of at most 18 digits. No model has a use for
 * either. */
typedef enum { JSON_OTHER, JSON_BOOLEAN, JSON_INTEGER, JSON_STRING, JSON_ARRAY, JSON_OBJECT } JsonKind;

typedef struct Json {
    JsonKind kind;
    int count;        /* of an array's or object's members */
    int64_t number;   /* a boolean's too */
    const char *key;  /* in the object that holds it */
    const char *text; /* UTF-8 */
    const struct Json *first, *next;
} Json;

#define EACH_MEMBER(member, parent) for (const Json *member = (parent)->first; member; member = member->next)

/* NULL if it is not JSON or is too long, which is left to the caller to report. */
const Json *isth_parse_json(const Context *context, Bytes text);

/* NULL unless `object` is one, and has such a member. */
const Json *isth_json_member(const Json *object, const char *key, JsonKind kind);

#endif
