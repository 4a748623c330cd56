/* Between a scan's Huffman-coded data and its coefficients (docs/jpeg-coding.md, section 3).
 *
 * What the coefficients leave open goes in "habits": a varint for each end-of-block run and each padding,
 * which is 0 where the file does the usual thing. Zeros at their end are left out. */
#ifndef ISTHMUS_SCANS_H
#define ISTHMUS_SCANS_H

#include "jpeg/markers.h"

enum { LONGEST_RUN = 32767, SIXTEEN_ZEROS = 0xF0 };
enum { PADDED_WITH_ONES, PADDED_WITH_ZEROS, PADDED_OTHERWISE /* plus the bits */ };

/* Each coefficient takes at most 32 bits, and each byte may be followed by a zero. Writing a scan asks for an
 * MCU's room at a time. */
enum { MOST_BLOCK_BYTES = 8 * (COEFFICIENTS + 2), SCAN_OVERRUN = 16 * MAX_COMPONENTS * MOST_BLOCK_BYTES };

/* Reads as far as the data makes sense. Nothing is promised of the result: only writing it back tells. */
int isth_read_scan(const Frame *frame, const Scan *scan, Bytes data, Writer *habits);

/* Appends the data's first `size` bytes; or fewer, if that is all of it or a symbol has no code. */
int isth_write_scan(Writer *file, const Frame *frame, const Scan *scan, Bytes habits, size_t size);

#endif
