/* curve.h - the numbers in a shot's value: one, a vector, a list, or any of the first two keyed over frames. */

#ifndef CURVE_H_INCLUDED
#define CURVE_H_INCLUDED

#include "../io/io_base.h"

/* It lives in the pool. */
typedef struct curve {
    size_t count;     /* 0 where the shot says "auto" */
    fx_dvec3 *values; /* a number is in x */
    double *frames;   /* rising; NULL unless it is keyed */
} curve;

/* Reads "2", "0 1 0", "1, 2, 3" or "10: 0, 20: 2.5" as values of one or three components. A message says what
   is wrong, but not where. */
fx_status curve_parse(const char *text, size_t components, curve *curve, fx_error *error);

/* Straight lines join the keys, and the ends hold. */
fx_dvec3 curve_at(const curve *curve, double frame);

/* From a list of numbers, in which a single one stands for all. */
float curve_item(const curve *list, size_t index);

#endif
