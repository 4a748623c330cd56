/* The last stage, which draws synthetic grain and fine contrast (docs/photo-coding.md, section 8). */
#ifndef ISTHMUS_TEXTURE_H
#define ISTHMUS_TEXTURE_H

#include "container/container.h"
#include "photo/stage.h"

/* Changes the decoded picture in place, if the file has a map. */
int isth_draw_texture(const Context *context, const Program *program, const Container *container,
                      const Step *step, const Picture *picture);

/* Its layers, as in cells.c. */
void isth_luma_row(const Level *level, int y, Run run, int16_t *output, void *scratch);
void isth_hints_row(const Level *level, int y, Run run, int16_t *output, void *scratch);
void isth_noise_row(const Level *level, int index, int y, Run run, int16_t *output);
void isth_draw_row(const Level *level, int y, Run run, const int16_t *change, void *scratch);

#endif
