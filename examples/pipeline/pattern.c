#include "pattern.h"

#include "pool.h"
#include <ctype.h>
#include <string.h>

typedef struct span {
    const char *start, *end;
} span;

static span next_span(const char **patterns) {
    span found;
    found.start = *patterns + strspn(*patterns, ", \t");
    found.end = *patterns = found.start + strcspn(found.start, ",");
    while (found.end > found.start + 1 && strchr(" \t/", found.end[-1])) found.end--;
    return found;
}

/* Only the last star ever needs to take more, so this backtracks to that one alone. */
static bool matches_from(span pattern, const char *path) {
    const char *next = pattern.start, *after_star = NULL, *starred = NULL;
    while (next < pattern.end || (*path && *path != '/')) {
        bool more = next < pattern.end;
        if (more && *next == '*') {
            after_star = ++next;
            starred = path;
        } else if (more && *path &&
                   (*next == '?' || tolower((unsigned char)*next) == tolower((unsigned char)*path))) {
            next++;
            path++;
        } else if (after_star && *starred) {
            next = after_star;
            path = ++starred;
        } else {
            return false;
        }
    }
    return true;
}

static bool matches(span pattern, const char *path) {
    if (matches_from(pattern, path)) return true;
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        if (matches_from(pattern, slash + 1)) return true;
    }
    return false;
}

bool pattern_matches(const char *patterns, const char *path) {
    for (span each = next_span(&patterns); each.start < each.end; each = next_span(&patterns)) {
        if (matches(each, path)) return true;
    }
    return false;
}

const char *pattern_next(const char **patterns) {
    span first = next_span(patterns);
    return first.start < first.end ? pool_text("%.*s", (int)(first.end - first.start), first.start) : NULL;
}
