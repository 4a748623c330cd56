#include "model/logistic.h"

/* NULL unless it never falls, and stays from `least` to `most`. */
static const uint16_t *read_table(const Loading *loading, const char *name, int count, int least, int most) {
    const Context *context = loading->lasting;
    const uint16_t *table =
        isth_tensor_values(context, isth_find_tensor(context, loading->file, name, "<u2", 1, &count));
    for (int i = 0; table && i < count; least = table[i++])
        if (table[i] < least || table[i] > most) {
            BAD_MODEL(context, "the table '%s' falls, or is out of range", name);
            return NULL;
        }
    return table;
}

int isth_read_logistic(const Loading *loading, Logistic *logistic) {
    const uint16_t *sigmoid = read_table(loading, "sigmoid", 2 * SIGMOID_REACH + 1, 0, 65535);
    logistic->sigmoid = sigmoid ? sigmoid + SIGMOID_REACH : NULL;
    logistic->powers = read_table(loading, "powers", POWERS, 4096, 8191);
    return !has_failed(loading->lasting);
}
