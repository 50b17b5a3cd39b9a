/* ini.h - the syntax of a shot file: [section] or [section.name], key = value, and comments after # or ;. */

#ifndef INI_H_INCLUDED
#define INI_H_INCLUDED

#include "../io/io_base.h"

#define INI_SIZE_LIMIT (16 << 20) /* bytes */
#define INI_ENTRY_LIMIT 50000     /* headings and settings in a file */

/* A heading or a setting. All of it is in the pool. */
typedef struct ini_entry {
    const char *section; /* in lower case, with _ for - */
    const char *name;    /* as written; "" if the section has none */
    const char *key;     /* like `section`; NULL for a heading */
    const char *value;   /* without its quotes */
    const char *place;   /* for messages: "dust.ini:12" or "--set gas.wind=1" */
    bool in_file;
    bool unwrapped; /* it came from ini_unwrap */
    struct ini_entry *next;
} ini_entry;

/* All zero is empty. */
typedef struct ini {
    ini_entry *first, *last;
} ini;

fx_status ini_read(ini *ini, const char *path, fx_error *error);
/* Appends "section.key=value" or "section.name.key=value", from the command line. */
fx_status ini_set(ini *ini, const char *setting, fx_error *error);

/* A copy without its outer section: one in [edit.force.gust] becomes one in [force.gust]. */
const ini_entry *ini_unwrap(const ini_entry *entry);

#endif
