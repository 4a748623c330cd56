#include "colour.h"

#include <string.h>

static Colour embedded(IsthmusBytes profile) {
    enum { SPACE_OFFSET = 16 };
    const int is_grey = profile.size >= SPACE_OFFSET + 4 && !memcmp(profile.data + SPACE_OFFSET, "GRAY", 4);
    return (Colour){.profile = profile, .must_convert = is_grey};
}

#if !defined(HAS_LCMS)

Colour colour_of(const IsthmusMetadata *metadata) { return embedded(metadata->icc_profile); }

int colour_to_srgb(const IsthmusPicture *picture, IsthmusBytes profile) { return 0; }

#else

#include <lcms2.h>
#include <math.h>
#include <stdlib.h>

enum { CURVE_STEPS = 1024, PNG_UNIT = 100000 };
enum { TRANSFER_SRGB = 13, TRANSFER_PQ = 16, TRANSFER_HLG = 18 };

/* x and y of white, red, green and blue. */
typedef double Chromaticity[8];

/* By the codes of ITU-T H.273. */
static const Chromaticity PRIMARIES[] = {
    [1] = {0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06},
    [4] = {0.31, 0.316, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08},
    [5] = {0.3127, 0.329, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06},
    [6] = {0.3127, 0.329, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07},
    [7] = {0.3127, 0.329, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07},
    [9] = {0.3127, 0.329, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046},
    [11] = {0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06},
    [12] = {0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06},
};

/* From light in units of paper white, rolling highlights off towards 1 as the Python package does. */
static double tone_map(double light) {
    const double knee = 0.5, excess = fmax(light - knee, 0);
    return fmin(light, knee) + excess / (1 + excess / (1 - knee));
}

/* Both run from 0 to 1. HDR follows ITU-R BT.2100, with paper white at 203 cd/m2 and HLG's peak at 1000. */
static double light_of(double signal, uint32_t transfer) {
    switch (transfer) {
    case 4: return pow(signal, 2.2);
    case 5: return pow(signal, 2.8);
    case 8: return signal;
    case 17: return pow(signal, 2.6);
    case TRANSFER_PQ: {
        const double root = pow(signal, 32.0 / 2523);
        const double ratio = fmax(128 * root - 107, 0) / (2413 - 2392 * root);
        return tone_map(pow(ratio, 8192.0 / 1305) * 10000 / 203);
    }
    case TRANSFER_HLG: {
        const double scene =
            signal <= 0.5 ? signal * signal / 3 : (exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12;
        return tone_map(pow(scene, 1.2) * 1000 / 203);
    }
    default: /* Viewers show stills with video's curves as sRGB too. */
        return signal <= 0.04045 ? signal / 12.92 : pow((signal + 0.055) / 1.055, 2.4);
    }
}

static cmsToneCurve *coded_curve(uint32_t transfer, int is_full_range) {
    uint16_t table[CURVE_STEPS];
    for (int i = 0; i < CURVE_STEPS; i++) {
        double signal = (double)i / (CURVE_STEPS - 1);
        if (!is_full_range) signal = fmin(fmax((255 * signal - 16) / 219, 0), 1);
        table[i] = (uint16_t)lround(65535 * light_of(signal, transfer));
    }
    return cmsBuildTabulatedToneCurve16(NULL, CURVE_STEPS, table);
}

/* Frees the curve. */
static Colour make_profile(const Chromaticity xy, cmsToneCurve *curve) {
    if (!curve) return (Colour){0};
    const cmsCIExyY white = {xy[0], xy[1], 1};
    const cmsCIExyYTRIPLE primaries = {{xy[2], xy[3], 1}, {xy[4], xy[5], 1}, {xy[6], xy[7], 1}};
    cmsHPROFILE profile = cmsCreateRGBProfile(&white, &primaries, (cmsToneCurve *[]){curve, curve, curve});
    cmsFreeToneCurve(curve);
    if (!profile) return (Colour){0};

    Colour colour = {0};
    cmsUInt32Number size = 0;
    if (cmsSaveProfileToMem(profile, NULL, &size)) colour.memory = malloc(size);
    if (colour.memory && cmsSaveProfileToMem(profile, colour.memory, &size))
        colour.profile = (IsthmusBytes){colour.memory, size};
    cmsCloseProfile(profile);
    return colour;
}

static Colour from_code_points(const uint32_t cicp[4]) {
    const uint32_t transfer = cicp[1];
    const int is_full_range = cicp[3] != 0;
    const int is_known = cicp[0] < sizeof PRIMARIES / sizeof *PRIMARIES && PRIMARIES[cicp[0]][0] > 0;
    Colour colour = make_profile(PRIMARIES[is_known ? cicp[0] : 1], coded_curve(transfer, is_full_range));
    colour.must_convert = transfer == TRANSFER_PQ || transfer == TRANSFER_HLG || !is_full_range;
    return colour;
}

static Colour from_gamma_and_chromaticity(const IsthmusMetadata *metadata) {
    Chromaticity xy;
    for (int i = 0; i < 8; i++)
        xy[i] = metadata->chromaticity[1] ? (double)metadata->chromaticity[i] / PNG_UNIT : PRIMARIES[1][i];
    return make_profile(xy, metadata->gamma ? cmsBuildGamma(NULL, (double)PNG_UNIT / metadata->gamma)
                                            : coded_curve(TRANSFER_SRGB, 1));
}

Colour colour_of(const IsthmusMetadata *metadata) {
    if (metadata->cicp[1]) return from_code_points(metadata->cicp);
    if (metadata->icc_profile.size) return embedded(metadata->icc_profile);
    if (metadata->gamma || metadata->chromaticity[1]) return from_gamma_and_chromaticity(metadata);
    return (Colour){0};
}

/* A grey profile reads red, and passes over the other channels. Alpha is never written, so it stays. */
static cmsHTRANSFORM transform_to_srgb(cmsHPROFILE source, const IsthmusPicture *picture) {
    const cmsUInt32Number channels = (cmsUInt32Number)picture->channels;
    const cmsUInt32Number depth = BYTES_SH(picture->maximum > 255 ? 2u : 1u);
    const cmsUInt32Number rgb = COLORSPACE_SH(PT_RGB) | CHANNELS_SH(3) | EXTRA_SH(channels - 3) | depth;
    const cmsUInt32Number grey = COLORSPACE_SH(PT_GRAY) | CHANNELS_SH(1) | EXTRA_SH(channels - 1) | depth;
    cmsHPROFILE srgb = cmsCreate_sRGBProfile();
    if (!srgb) return NULL;
    cmsHTRANSFORM transform =
        cmsCreateTransform(source, cmsGetColorSpace(source) == cmsSigGrayData ? grey : rgb, srgb, rgb,
                           INTENT_PERCEPTUAL, cmsFLAGS_NOWHITEONWHITEFIXUP);
    cmsCloseProfile(srgb);
    return transform;
}

int colour_to_srgb(const IsthmusPicture *picture, IsthmusBytes profile) {
    if (!profile.size) return 0;
    cmsHPROFILE source = cmsOpenProfileFromMem(profile.data, (cmsUInt32Number)profile.size);
    if (!source) return 0;
    cmsHTRANSFORM transform = transform_to_srgb(source, picture);
    cmsCloseProfile(source);
    if (!transform) return 0;
    for (int y = 0; y < picture->height; y++) {
        uint8_t *row = (uint8_t *)picture->samples + y * picture->stride;
        cmsDoTransform(transform, row, row, (cmsUInt32Number)picture->width);
    }
    cmsDeleteTransform(transform);
    return 1;
}

#endif
