/* Which literal or match a DEFLATE writer chose, given the text (docs/reversible-coding.md, section 8). */
#ifndef ISTHMUS_TOKENS_H
#define ISTHMUS_TOKENS_H

#include "reversible/matches.h"
#include "reversible/questions.h"

typedef struct {
    Mixer *mixer;
    Chains *chains;
    uint32_t place;     /* of the next token in the text */
    Records records[2]; /* at this place and the next, by its lowest bit */
    int horizon;        /* the greatest depth of a record that the writer has chosen */
    int history;        /* a bit for each time that it was asked whether a token is a match */
    int passed;         /* the length of the record that the last token, a literal, passed over; or 0 */
    int last_length;    /* of the last token */
    int last_distance;  /* of the last match */
    int last_way;       /* how that was coded */
} TokenModel;

TokenModel *isth_open_token_model(const Context *context, Mixer *mixer, Bytes text);
void isth_start_tokens(TokenModel *model, const DeflateBlock *block);
/* Codes the token at `place`, which is inside the text, and moves past it. Its length is 0 if it is not
 * valid. */
Token isth_code_token(TokenModel *model, const DeflateBlock *block, Token token);

#endif
