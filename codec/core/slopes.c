/* Least-squares slopes of one colour on another (docs/picture-coding.md, section 3).
 *
 * Across an edge all three colours move in proportion, at every scale. So the low band's proportions
 * predict the details' chroma from their luma: a product, which layers of ReLUs hardly learn. */
#include "stage.h"

enum {
    LARGEST_SLOPE = 4 << SLOPE_BITS,
    FLOOR = 1 << 14 /* of a sum of squares: it draws the slopes of flat areas to zero */
};

typedef struct {
    int64_t yy, yu, yv, uu, uv;
} Moments;

/* 16 times those of the samples less half their mean: the finest differences predict best. */
static inline void add_cell(Moments *sums, const int16_t *cell, int64_t weight) {
    Moments own = {0};
    int64_t y = 0, u = 0, v = 0;
    for (const int16_t *at = cell; at < cell + LOW_SLOTS; at += 3) {
        y += at[0], u += at[1], v += at[2];
        own.yy += at[0] * at[0], own.yu += at[0] * at[1], own.yv += at[0] * at[2];
        own.uu += at[1] * at[1], own.uv += at[1] * at[2];
    }
    sums->yy += weight * (16 * own.yy - 3 * y * y), sums->yu += weight * (16 * own.yu - 3 * y * u);
    sums->yv += weight * (16 * own.yv - 3 * y * v), sums->uu += weight * (16 * own.uu - 3 * u * u);
    sums->uv += weight * (16 * own.uv - 3 * u * v);
}

static inline int64_t ratio(int64_t above, int64_t below) {
    const int64_t slope = above * (1 << SLOPE_BITS) / ((below > 0 ? below : 0) + FLOOR);
    return slope < -LARGEST_SLOPE ? -LARGEST_SLOPE : slope > LARGEST_SLOPE ? LARGEST_SLOPE : slope;
}

void slopes_row(const int16_t *const contrast[3], int cells, int16_t *output) {
    Moments left = {0}, middle = {0};
    for (ptrdiff_t x = 0; x <= cells; x++) { /* the cell after the last is zero */
        Moments right = {0};
        for (int row = 0; row < 3; row++) add_cell(&right, contrast[row] + x * LOW_SLOTS, row == 1 ? 2 : 1);
        if (x) {
#define POOLED(name) (left.name + 2 * middle.name + right.name)
            const int64_t yu = POOLED(yu), yv = POOLED(yv);
            const int64_t u_on_y = ratio(yu, POOLED(yy)), v_on_y = ratio(yv, POOLED(yy));
            const int64_t v_on_u =
                ratio(POOLED(uv) - (u_on_y * yv >> SLOPE_BITS), POOLED(uu) - (u_on_y * yu >> SLOPE_BITS));
            output[0] = (int16_t)u_on_y, output[1] = (int16_t)v_on_y;
            output[2] = (int16_t)(v_on_y - (v_on_u * u_on_y >> SLOPE_BITS)), output[3] = (int16_t)v_on_u;
            output += FITTED_SLOPES;
        }
        left = middle, middle = right;
    }
}
