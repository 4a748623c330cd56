/* The reversible JPEG coding (docs/jpeg-coding.md), as the rest of the library sees it. */
#ifndef ISTHMUS_JPEG_H
#define ISTHMUS_JPEG_H

#include "model/model.h"

int isth_load_jpeg_model(const Loading *loading, IsthmusModel *model);

/* Sets the sides and channels from the first frame; to one grey pixel if there is none. */
void isth_measure_jpeg(Bytes file, Header *header);

/* Appends the stream. With no model, the file is only deflated. `*obstacle` becomes NULL, or why much of the
 * main picture was not modelled, as in "the JPEG ...". */
int isth_encode_jpeg(Writer *writer, const IsthmusModel *model, Bytes file, const char **obstacle);

/* `file` starts empty. Its first frame must agree with `header`, unless that is NULL. */
int isth_decode_jpeg(Writer *file, const IsthmusModel *model, Bytes bytes, const Header *header);

/* The most that those two take, with their results. The second inflates the stream to find its frames, unless
 * that would take far more than the stream's own size; it then goes by the header. It can fail. */
uint64_t isth_jpeg_storing_memory(const Context *context, Bytes file);
uint64_t isth_jpeg_restoring_memory(const Context *context, Bytes bytes, const Header *header);

/* The size of the file that the stream gives, as far as that estimate would find it. */
uint64_t isth_jpeg_restored_size(const Context *context, Bytes bytes);

/* For training: appends JpegExamples of the main picture. */
int isth_jpeg_examples(Writer *examples, const IsthmusModel *model, Bytes file, int draw);

#endif
