/* report.h - what the two files of the report share. */

#ifndef REPORT_H_INCLUDED
#define REPORT_H_INCLUDED

#include "../preview/preview_page.h"
#include "run.h"

/* One member of a JSON object, after the text `before`. A vector always follows a comma. */
void report_text(FILE *file, const char *before, const char *key, const char *text);
void report_number(FILE *file, const char *before, const char *key, double number);
void report_vector(FILE *file, const char *key, const double *vector);
/* The members that describe one cache; the first has no comma before it. */
void report_cache(FILE *file, const element *element, const result *cache);

/* In report_clusters.c, for a clustered shot. */
void report_clusters(FILE *file, const run *run);
const preview_map *report_map(const run *run);
/* Over all clusters' caches of a frame that have the same name as this element's. */
double report_cluster_sum(const run *run, const element *element, int frame, size_t figure);

#endif
