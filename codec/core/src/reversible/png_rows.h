/* Between a picture and the filtered rows that a PNG deflates (docs/reversible-coding.md, section 4). */
#ifndef ISTHMUS_PNG_ROWS_H
#define ISTHMUS_PNG_ROWS_H

#include "base/picture.h"
#include "reversible/questions.h"

typedef struct {
    int width, height; /* as the PNG stores them */
    int bands, bits;
    int is_interlaced, is_indexed;
    int orientation; /* as EXIF's, from 1 to 8: the picture is upright, and the rows are not */
} PngLayout;

static inline int is_sideways(int orientation) { return orientation >= 5; }

/* With their filter bytes. */
uint64_t isth_png_rows_size(const PngLayout *layout);
uint64_t isth_png_rows_memory(const PngLayout *layout);

/* Codes each row's filter and unused bits. The encoder fills the picture from the text, and the decoder the
 * text from the picture. The picture's first `bands` channels are the ones concerned. */
int isth_code_png_rows(const Context *context, Mixer *mixer, const PngLayout *layout, const Picture *picture,
                       uint8_t *text);

#endif
