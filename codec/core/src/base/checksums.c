#include "base/checksums.h"

#include <string.h>

uint32_t isth_crc16(IsthmusBytes bytes) {
    uint32_t crc = 0xFFFF;
    for (size_t i = 0; i < bytes.size;
         i++) { /* the polynomial is sparse enough to take a byte with no table */
        uint32_t top = crc >> 8 ^ bytes.data[i];
        top ^= top >> 4;
        crc = (crc << 8 ^ top << 12 ^ top << 5 ^ top) & 0xFFFF;
    }
    return crc;
}

/* A CRC-32 is a polynomial, with its constant term in the top bit. */
static uint32_t times_x(uint32_t value) { return value >> 1 ^ (value & 1 ? 0xEDB88320 : 0); }

uint32_t isth_extend_crc32(uint32_t first, IsthmusBytes bytes) {
    uint32_t table[256] = {0}, crc = ~first, power = 1;
    for (int bit = 128; bit; bit >>= 1) { /* a CRC is linear, so single bits give the rest */
        power = times_x(power);
        for (int rest = 0; rest < 256; rest += 2 * bit) table[rest + bit] = table[rest] ^ power;
    }
    for (size_t i = 0; i < bytes.size; i++) crc = crc >> 8 ^ table[(crc ^ bytes.data[i]) & 0xFF];
    return ~crc;
}

uint32_t isth_crc32(IsthmusBytes bytes) { return isth_extend_crc32(0, bytes); }

static uint32_t multiply(uint32_t a, uint32_t b) {
    uint32_t product = 0;
    for (uint32_t term = 0x80000000; term; term >>= 1) {
        if (a & term) product ^= b;
        b = times_x(b);
    }
    return product;
}

/* Each byte that follows the first run multiplies its CRC by x^8. */
uint32_t isth_join_crc32(uint32_t first, uint32_t second, uint64_t second_size) {
    for (uint32_t power = 0x80000000 >> 8; second_size; second_size /= 2) {
        if (second_size % 2) first = multiply(first, power);
        power = multiply(power, power);
    }
    return first ^ second;
}

/* ---- SHA-256, as FIPS 180-4 defines it ---- */

static const uint32_t ROUND_CONSTANTS[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

void isth_sha256_start(Sha256 *hash) {
    *hash = (Sha256){.state = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c,
                               0x1f83d9ab, 0x5be0cd19}};
}

static inline uint32_t rotate(uint32_t x, int bits) { return x >> bits | x << (32 - bits); }

static void absorb(uint32_t state[8], const uint8_t *block) {
    uint32_t words[64];
    for (int i = 0; i < 16; i++, block += 4)
        words[i] = (uint32_t)block[0] << 24 | (uint32_t)block[1] << 16 | (uint32_t)block[2] << 8 | block[3];
    for (int i = 16; i < 64; i++) {
        const uint32_t early = words[i - 15], late = words[i - 2];
        words[i] = words[i - 16] + (rotate(early, 7) ^ rotate(early, 18) ^ early >> 3) + words[i - 7] +
                   (rotate(late, 17) ^ rotate(late, 19) ^ late >> 10);
    }
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
    uint32_t e = state[4], f = state[5], g = state[6], h = state[7];
    for (int i = 0; i < 64; i++) {
        const uint32_t first = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + (g ^ (e & (f ^ g))) +
                               ROUND_CONSTANTS[i] + words[i];
        const uint32_t second = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) | (c & (a | b)));
        h = g;
        g = f;
        f = e;
        e = d + first;
        d = c;
        c = b;
        b = a;
        a = first + second;
    }
    const uint32_t mixed[8] = {a, b, c, d, e, f, g, h};
    for (int i = 0; i < 8; i++) state[i] += mixed[i];
}

void isth_sha256_add(Sha256 *hash, const void *data, size_t size) {
    for (const uint8_t *from = data; size;) {
        const size_t held = (size_t)(hash->size % 64), taken = size < 64 - held ? size : 64 - held;
        memcpy(hash->block + held, from, taken);
        from += taken;
        size -= taken;
        hash->size += taken;
        if (held + taken == 64) absorb(hash->state, hash->block);
    }
}

void isth_sha256_finish(Sha256 *hash) {
    const uint64_t bits = 8 * hash->size;
    uint8_t padding[72] = {0x80};
    const size_t length = 1 + (size_t)((119 - hash->size % 64) % 64);
    for (size_t i = 0; i < 8; i++) padding[length + i] = (uint8_t)(bits >> (56 - 8 * i));
    isth_sha256_add(hash, padding, length + 8);
}
