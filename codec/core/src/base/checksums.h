/* The container's two checks (docs/format.md, section 1), and the hash behind a model's id. */
#ifndef ISTHMUS_CHECKSUMS_H
#define ISTHMUS_CHECKSUMS_H

#include "isthmus.h"

uint32_t isth_crc16(IsthmusBytes bytes);
uint32_t isth_crc32(IsthmusBytes bytes);
/* The CRC-32 of two runs of bytes together, from the first's and the second itself, or from both of theirs.
 */
uint32_t isth_extend_crc32(uint32_t first, IsthmusBytes bytes);
uint32_t isth_join_crc32(uint32_t first, uint32_t second, uint64_t second_size);

typedef struct {
    uint32_t state[8];
    uint64_t size;
    uint8_t block[64];
} Sha256;

void isth_sha256_start(Sha256 *hash);
void isth_sha256_add(Sha256 *hash, const void *data, size_t size);
/* Ends the hash. Its value is then `state`, each word big-endian. */
void isth_sha256_finish(Sha256 *hash);

#endif
