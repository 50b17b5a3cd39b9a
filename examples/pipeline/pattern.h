/* pattern.h - picks things by path, as in "/World/Car, wheel_*".

Commas part the patterns. * stands for any text and ? for one byte; letter case does not matter. A pattern
picks a path and all that lies under it. Unless it begins with a slash, it may begin after any slash. */

#ifndef PATTERN_H_INCLUDED
#define PATTERN_H_INCLUDED

#include <stdbool.h>

bool pattern_matches(const char *patterns, const char *path);

/* Moves *patterns past the first of them, and returns that in the pool; NULL when none is left. */
const char *pattern_next(const char **patterns);

#endif
