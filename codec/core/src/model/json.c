#include "model/json.h"

#include <string.h>

enum { DEEPEST = 16, END = -1 };

typedef struct {
    const uint8_t *at, *end;
    Json *node; /* the next free one */
    char *text; /* likewise */
} Parser;

static int peek(const Parser *parser) { return parser->at < parser->end ? *parser->at : END; }

static int next(Parser *parser) { return parser->at < parser->end ? *parser->at++ : END; }

/* The place of `letter` among `letters`, or -1. */
static int place_in(const char *letters, int letter) {
    const char *found = letter > 0 ? strchr(letters, letter) : NULL;
    return found ? (int)(found - letters) : -1;
}

static int accept(Parser *parser, const char *word) {
    while (place_in(" \t\n\r", peek(parser)) >= 0) parser->at++;
    const size_t length = strlen(word);
    if ((size_t)(parser->end - parser->at) < length || memcmp(parser->at, word, length)) return 0;
    parser->at += length;
    return 1;
}

/* Four hex digits; 0 if they are not. */
static int code_unit(Parser *parser) {
    int unit = 0;
    for (int i = 0; i < 4; i++) {
        const int digit = place_in("0123456789abcdefABCDEF", next(parser));
        if (digit < 0) return 0;
        unit = 16 * unit + (digit < 16 ? digit : digit - 6);
    }
    return unit;
}

static int parse_escape(Parser *parser) {
    const int letter = next(parser), simple = place_in("\"\\/bfnrt", letter);
    int point = simple >= 0 ? "\"\\/\b\f\n\r\t"[simple] : letter == 'u' ? code_unit(parser) : 0;
    if (point >> 10 == 0xD800 >> 10) {
        const int low = next(parser) == '\\' && next(parser) == 'u' ? code_unit(parser) : 0;
        point = low >> 10 == 0xDC00 >> 10 ? 0x10000 + ((point & 0x3FF) << 10) + (low & 0x3FF) : 0;
    }
    const int trailing = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *parser->text++ = (char)((trailing ? 0xFF80 >> trailing : 0) | point >> 6 * trailing);
    for (int i = trailing - 1; i >= 0; i--) *parser->text++ = (char)(0x80 | (point >> 6 * i & 0x3F));
    return point != 0;
}

/* After its opening quote. */
static const char *parse_string(Parser *parser) {
    const char *start = parser->text;
    for (int letter; (letter = next(parser)) != '"';) {
        if (letter < ' ' || (letter == '\\' && !parse_escape(parser))) return NULL;
        if (letter != '\\') *parser->text++ = (char)letter;
    }
    *parser->text++ = '\0';
    return start;
}

static int parse_number(Parser *parser, Json *node) {
    const int sign = accept(parser, "-") ? -1 : 1;
    int length = 0, digits = 0;
    for (int place; (place = place_in("0123456789.eE+-", peek(parser))) >= 0; parser->at++, length++)
        if (place < 10 && digits < 18) {
            node->number = 10 * node->number + sign * place;
            digits++;
        }
    node->kind = digits == length ? JSON_INTEGER : JSON_OTHER;
    return digits > 0;
}

static int parse_value(Parser *parser, Json *node, int depth);

static int parse_members(Parser *parser, Json *node, const char *close, int depth) {
    if (accept(parser, close)) return 1;
    const Json **link = &node->first;
    do {
        Json *member = parser->node++;
        *link = member;
        link = &member->next;
        node->count++;
        if (node->kind == JSON_OBJECT) {
            member->key = accept(parser, "\"") ? parse_string(parser) : NULL;
            if (!member->key || !accept(parser, ":")) return 0;
        }
        if (!parse_value(parser, member, depth + 1)) return 0;
    } while (accept(parser, ","));
    return accept(parser, close);
}

static int parse_value(Parser *parser, Json *node, int depth) {
    if (depth > DEEPEST) return 0;
    if (accept(parser, "{")) {
        node->kind = JSON_OBJECT;
        return parse_members(parser, node, "}", depth);
    }
    if (accept(parser, "[")) {
        node->kind = JSON_ARRAY;
        return parse_members(parser, node, "]", depth);
    }
    if (accept(parser, "\"")) {
        node->kind = JSON_STRING;
        node->text = parse_string(parser);
        return node->text != NULL;
    }
    node->number = accept(parser, "true");
    if (node->number || accept(parser, "false")) {
        node->kind = JSON_BOOLEAN;
        return 1;
    }
    return accept(parser, "null") ? 1 : parse_number(parser, node);
}

const Json *isth_parse_json(const Context *context, Bytes text) {
    if (!text.size || text.size > MAX_JSON_BYTES) return NULL;
    size_t nodes = 1; /* every other follows one of these three marks, and no string grows when it is read */
    for (size_t i = 0; i < text.size; i++)
        nodes += text.data[i] == ',' || text.data[i] == '[' || text.data[i] == '{';
    Json *root = isth_allocate_zeros(context, nodes, sizeof *root);
    char *strings = isth_allocate(context, text.size, 1);
    if (!root || !strings) return NULL;
    Parser parser = {text.data, text.data + text.size, root + 1, strings};
    return parse_value(&parser, root, 0) && accept(&parser, "") && peek(&parser) == END ? root : NULL;
}

const Json *isth_json_member(const Json *object, const char *key, JsonKind kind) {
    if (!object || object->kind != JSON_OBJECT) return NULL;
    EACH_MEMBER(member, object)
        if (!strcmp(member->key, key)) return member->kind == kind ? member : NULL;
    return NULL;
}
