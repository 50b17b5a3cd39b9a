/* io_table.h - reads particles from a table of text, a row for each: CSV, TSV or XYZ.

The header is the line that names three coordinates, and io_cloud.h knows the names. What lies above it is a title.
Without a header, the first three columns of numbers are x, y and z. */

#ifndef IO_TABLE_H_INCLUDED
#define IO_TABLE_H_INCLUDED

#include "io_cloud.h"

#define IO_TABLE_TITLE_LIMIT 1000 /* lines above the header, or above the first row */

/* Gives one part, or none if there are no rows. `options` may be NULL. After a failure the scene is empty. */
fx_status io_read_table(const char *path, const io_read_options *options, io_scene *scene, fx_error *error);

#endif /* IO_TABLE_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_TABLE_IMPLEMENTED)
#define IO_TABLE_IMPLEMENTED

#include <stdlib.h>
#include <string.h>

/* ==== Lines and cells ================================================================================= */

/* In the order in which they are tried. A space stands for any run of blanks. */
static const char ioi_csv_separators[] = ";\t,| ";

/* Unlike io_source_line, it keeps tabs at the ends, which may stand for empty cells. */
static bool ioi_csv_line(io_source *source, io_span *line) {
    if (!io_source_line(source, line)) return false;
    while (line->at > (const char *)source->bytes.data && line->at[-1] == '\t') line->at--;
    while (*line->end == '\t') line->end++;
    return true;
}

/* A spreadsheet's errors, such as #DIV/0! and #N/A, are cells. */
static bool ioi_csv_is_comment(io_span line) {
    size_t size = line.at[0] == '#' ? 1 + strspn(line.at + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0") : 0;
    if (size > 3 && (line.at[size] == '!' || line.at[size] == '?' || strncmp(line.at, "#N/A", 4) == 0))
        return false;
    return line.at[0] == '#' || line.at[0] == '%' || (line.at[0] == '/' && line.at[1] == '/');
}

/* Takes the next cell off, without its blanks and quotes. After the last, line->at is NULL. */
static io_span ioi_csv_cell(io_span *line, char separator) {
    if (separator == ' ') *line = io_span_trim(*line);
    io_span cell = {line->at, line->at};
    while (cell.end < line->end && *cell.end == ' ') cell.end++;
    bool has_quotes = cell.end < line->end && *cell.end == '"';
    for (bool is_open = false; cell.end < line->end; cell.end++) {
        if (has_quotes && *cell.end == '"') is_open = !is_open;
        if (!is_open && (*cell.end == separator || (separator == ' ' && *cell.end == '\t'))) break;
    }
    line->at = cell.end < line->end ? cell.end + 1 : NULL;
    cell = io_span_trim(cell);
    if (!has_quotes || io_span_size(cell) < 2 || cell.end[-1] != '"') return cell;
    cell.at++;
    cell.end--;
    return io_span_trim(cell);
}

/* With a decimal point or a decimal comma. */
static bool ioi_csv_number(io_span cell, double *number) {
    char copy[64], *end;
    if (cell.at == cell.end) return false;
    *number = strtod(cell.at, &end);
    if (end == cell.end) return true;
    if (*end != ',' || io_span_size(cell) >= sizeof copy) return false;
    snprintf(copy, sizeof copy, "%.*s", io_span_width(cell), cell.at);
    copy[end - cell.at] = '.';
    *number = strtod(copy, &end);
    return !*end;
}

/* What a line holds if it is split in one way. */
typedef struct ioi_csv_shape {
    char separator;
    size_t cells, filled; /* the second leaves out empty ones at the end */
    size_t numbers, texts, axes;
} ioi_csv_shape;

static ioi_csv_shape ioi_csv_shape_of(io_span line, char separator) {
    ioi_csv_shape shape = {separator, 0, 0, 0, 0, 0};
    while (line.at && shape.filled <= IO_CLOUD_COLUMN_LIMIT) {
        io_span cell = ioi_csv_cell(&line, separator);
        double number;
        shape.cells++;
        if (cell.at == cell.end) continue;
        shape.filled = shape.cells;
        if (ioi_csv_number(cell, &number)) {
            shape.numbers++;
        } else {
            shape.texts++;
            shape.axes += strcmp(io_cloud_meaning(cell), "position") == 0;
        }
    }
    return shape;
}

/* The way that gives the most numbers, or the most names of coordinates. */
static ioi_csv_shape ioi_csv_best_shape(io_span line, bool for_header) {
    ioi_csv_shape best = ioi_csv_shape_of(line, ioi_csv_separators[0]);
    for (const char *separator = ioi_csv_separators + 1; *separator; separator++) {
        if ((for_header ? best.axes : best.numbers) >= 3) break;
        ioi_csv_shape shape = ioi_csv_shape_of(line, *separator);
        if (for_header ? shape.axes > best.axes : shape.numbers > best.numbers) best = shape;
    }
    return best;
}

/* ==== Finding the header and the first row ============================================================ */

typedef struct ioi_csv_column {
    io_span name;
    const char *meaning; /* see io_cloud_meaning */
    size_t numbers, texts;
    io_span misfit; /* the first cell that is not a number */
    size_t misfit_line;
} ioi_csv_column;

/* The first cell that has a decimal mark of one kind. */
typedef struct ioi_csv_mark {
    io_span cell;
    size_t line;
} ioi_csv_mark;

typedef struct ioi_csv {
    io_source *source;
    io_span header; /* empty if there is none */
    char separator;
    ioi_csv_column columns[IO_CLOUD_COLUMN_LIMIT], *id_column;
    size_t column_count, row_count;
    io_bytes values; /* double: row by row */
    io_bytes ids;    /* uint64_t: id_column again, since a double would round large ones */
    ioi_csv_mark point, comma;
    bool comma_is_decimal; /* one of them cannot be marking thousands */
} ioi_csv;

/* A header may be written as a comment, or as LAMMPS writes it. */
static io_span ioi_csv_bare(io_span line) {
    if (strncmp(line.at, "ITEM: ATOMS", 11) == 0) line.at += 11;
    while (line.at < line.end && strchr("#%/", *line.at)) line.at++;
    return line;
}

static bool ioi_csv_is_blank(io_span line) {
    return strspn(line.at, ";\t,| \"") >= io_span_size(line);
}

/* The next line that may be a row. */
static bool ioi_csv_row_line(io_source *source, io_span *line) {
    while (ioi_csv_line(source, line)) {
        if (!ioi_csv_is_comment(*line) && !ioi_csv_is_blank(*line)) return true;
    }
    return false;
}

/* A line with text among its numbers may be a title with a date, so it is a row only if the next is like it. */
static bool ioi_csv_begins_rows(io_source ahead, io_span line, ioi_csv_shape *shape) {
    if (ioi_csv_is_comment(line)) return false;
    *shape = ioi_csv_best_shape(line, false);
    if (shape->numbers < 3) return false;
    if (shape->texts == 0 || !ioi_csv_row_line(&ahead, &line)) return true;
    ioi_csv_shape next = ioi_csv_shape_of(line, shape->separator);
    return next.numbers == shape->numbers && next.texts == shape->texts;
}

/* Leaves the source after the header, if there is one. Of several above the rows, the last counts. */
static void ioi_csv_find_header(ioi_csv *csv) {
    io_source ahead = *csv->source;
    size_t skipped_row = 0;
    io_span line;
    for (int i = 0; i < IO_TABLE_TITLE_LIMIT && ioi_csv_line(&ahead, &line); i++) {
        ioi_csv_shape shape = ioi_csv_best_shape(line, false);
        bool is_row = shape.numbers >= 3 && !ioi_csv_is_comment(line);
        if (is_row && csv->header.at) break;
        if (is_row && !skipped_row) skipped_row = ahead.line;
        if (is_row || ioi_csv_best_shape(ioi_csv_bare(line), true).axes < 3) continue;
        csv->header = ioi_csv_bare(line);
        csv->source->rest = ahead.rest;
        csv->source->line = ahead.line;
    }
    if (csv->header.at && skipped_row)
        io_source_warn(csv->source, "numbers above the header, from line %zu on, are left out", skipped_row);
}

static bool ioi_csv_set_columns(ioi_csv *csv, ioi_csv_shape shape) {
    csv->separator = shape.separator;
    csv->column_count = shape.filled;
    return shape.filled <= IO_CLOUD_COLUMN_LIMIT ||
           io_source_fail(csv->source, FX_TOO_LARGE, "it has over %d columns", IO_CLOUD_COLUMN_LIMIT);
}

static bool ioi_csv_fits(const ioi_csv *csv, io_span row, char separator) {
    ioi_csv_shape shape = ioi_csv_shape_of(row, separator);
    return shape.filled <= csv->column_count && csv->column_count <= shape.cells;
}

static bool ioi_csv_read_header(ioi_csv *csv) {
    io_span names = csv->header, row;
    if (!ioi_csv_set_columns(csv, ioi_csv_best_shape(names, true))) return false;
    for (ioi_csv_column *column = csv->columns; column < csv->columns + csv->column_count; column++) {
        column->name = ioi_csv_cell(&names, csv->separator);
        column->meaning = io_cloud_meaning(column->name);
        if (!csv->id_column && strcmp(column->meaning, "id") == 0) csv->id_column = column;
    }
    io_source ahead = *csv->source;
    if (!ioi_csv_row_line(&ahead, &row)) return true;
    if (ioi_csv_best_shape(row, false).numbers == 0 && row.at + strcspn(row.at, "0123456789") >= row.end) {
        *csv->source = ahead;
        io_source_warn(csv->source, "line %zu has no numbers, so it is taken for units and left out",
                       ahead.line);
        if (!ioi_csv_row_line(&ahead, &row)) return true;
    }
    /* A header that was typed as a comment need not be split as the rows are. */
    char found = ioi_csv_best_shape(row, false).separator;
    if (!ioi_csv_fits(csv, row, csv->separator)) {
        if (ioi_csv_fits(csv, row, ' ')) csv->separator = ' ';
        if (ioi_csv_fits(csv, row, found)) csv->separator = found;
    }
    return true;
}

/* `above` is the line over the first row. If it names the columns, guessing them would be wrong. */
static bool ioi_csv_check_title(ioi_csv *csv, io_span above) {
    ioi_csv_shape shape = ioi_csv_shape_of(ioi_csv_bare(above), csv->separator);
    bool has_names = shape.texts + 1 >= csv->column_count && shape.filled == csv->column_count;
    if (has_names && (shape.axes || (csv->separator != ' ' && !ioi_csv_is_comment(above)))) {
        return io_source_fail(csv->source, FX_INVALID,
                              "the header \"%.*s\" does not name three coordinates; call them x, y and z",
                              io_span_width(above), above.at);
    }
    if (!ioi_csv_is_comment(above))
        io_source_warn(csv->source, "all up to line %zu is taken for a title", csv->source->line);
    return true;
}

/* For a table without a header. Leaves the source before the first row. */
static bool ioi_csv_find_rows(ioi_csv *csv) {
    io_source *source = csv->source, ahead = *source;
    io_span line, above = {NULL, NULL};
    bool has_text = false;
    for (int i = 0; i < IO_TABLE_TITLE_LIMIT && ioi_csv_line(&ahead, &line); i++) {
        ioi_csv_shape shape;
        if (ioi_csv_is_blank(line)) continue;
        if (ioi_csv_begins_rows(ahead, line, &shape))
            return ioi_csv_set_columns(csv, shape) && (!above.at || ioi_csv_check_title(csv, above));
        has_text = has_text || !ioi_csv_is_comment(line);
        above = line;
        *source = ahead;
    }
    source->line = 0;
    if (!has_text && !ioi_csv_row_line(&ahead, &line)) return true;
    return io_source_fail(source, FX_INVALID,
                          "it has no header that names x, y and z, and no row of three numbers, in its first "
                          "%d lines; split cells with commas, semicolons, tabs or spaces",
                          IO_TABLE_TITLE_LIMIT);
}

/* ==== Reading the rows ================================================================================ */

static void ioi_csv_note_mark(ioi_csv *csv, io_span cell, double number) {
    const ioi_csv_mark mark = {cell, csv->source->line};
    const char *comma = (const char *)memchr(cell.at, ',', io_span_size(cell));
    if (!csv->point.line && memchr(cell.at, '.', io_span_size(cell))) csv->point = mark;
    if (!comma) return;
    if (!csv->comma.line) csv->comma = mark;
    csv->comma_is_decimal |= cell.end - comma != 4 || !(fabs(number) >= 1 && fabs(number) < 1000);
}

static void ioi_csv_add_id(ioi_csv *csv, io_span cell, double number) {
    uint64_t id = io_span_integer(cell, number);
    if (number != floor(number)) csv->id_column = NULL;
    io_bytes_append(&csv->ids, &id, sizeof id);
}

static double ioi_csv_value(ioi_csv *csv, ioi_csv_column *column, io_span cell) {
    double number = 0;
    if (ioi_csv_number(cell, &number)) {
        column->numbers++;
        ioi_csv_note_mark(csv, cell, number);
        if (column == csv->id_column) ioi_csv_add_id(csv, cell, number);
        return number;
    }
    column->texts += cell.at < cell.end;
    if (!column->misfit_line) {
        column->misfit = cell;
        column->misfit_line = csv->source->line;
    }
    return 0;
}

static bool ioi_csv_refuse_row(ioi_csv *csv, io_span row) {
    ioi_csv_shape shape = ioi_csv_shape_of(row, csv->separator);
    size_t quotes = 0;
    for (const char *c = row.at; c < row.end; c++) quotes += *c == '"';
    const char *hint = quotes % 2 ? "; a quote is not closed on this line"
                       : csv->separator == ',' && shape.filled > csv->column_count
                           ? "; numbers with commas in them need semicolons between them"
                           : "";
    return io_source_fail(csv->source, FX_INVALID, "this row has %zu cells, but %s has %zu%s", shape.filled,
                          csv->header.at ? "the header" : "the first", csv->column_count, hint);
}

static bool ioi_csv_read_row(ioi_csv *csv, io_span row) {
    io_span rest = row;
    if (csv->row_count++ == IO_VERTEX_LIMIT)
        return io_source_fail(csv->source, FX_TOO_LARGE, "it has over %d rows", IO_VERTEX_LIMIT);
    double *values = (double *)io_bytes_extend(&csv->values, csv->column_count * sizeof *values);
    if (!values) return io_source_no_memory(csv->source);
    for (size_t i = 0; i < csv->column_count; i++) {
        if (!rest.at) return ioi_csv_refuse_row(csv, row);
        values[i] = ioi_csv_value(csv, &csv->columns[i], ioi_csv_cell(&rest, csv->separator));
    }
    return !rest.at || ioi_csv_is_blank(rest) || ioi_csv_refuse_row(csv, row);
}

static bool ioi_csv_read_rows(ioi_csv *csv) {
    size_t size = io_span_size(csv->header);
    for (io_span row; ioi_csv_row_line(csv->source, &row);) {
        if (io_span_size(row) == size && memcmp(row.at, csv->header.at, size) == 0) {
            io_source_warn(csv->source, "its header is repeated, and all the rows are taken as one frame");
        } else if (!ioi_csv_read_row(csv, row)) {
            return false;
        }
    }
    return !csv->ids.failed || io_source_no_memory(csv->source);
}

static bool ioi_csv_check_marks(ioi_csv *csv) {
    io_span comma = csv->comma.cell, point = csv->point.cell;
    if (!csv->comma.line) return true;
    csv->source->line = csv->comma.line;
    if (csv->point.line) {
        return io_source_fail(csv->source, FX_INVALID,
                              "\"%.*s\" has a comma, but \"%.*s\" on line %zu has a point; use one decimal "
                              "mark, and none for thousands",
                              io_span_width(comma), comma.at, io_span_width(point), point.at,
                              csv->point.line);
    }
    if (csv->comma_is_decimal || csv->separator == ';') return true;
    return io_source_fail(
        csv->source, FX_INVALID,
        "the comma in \"%.*s\" may mark decimals or thousands; write decimals with a point, "
        "or put semicolons between cells",
        io_span_width(comma), comma.at);
}

/* ==== Making columns ================================================================================== */

static double ioi_csv_at(const ioi_csv *csv, size_t row, const ioi_csv_column *column) {
    return ((const double *)(const void *)
                csv->values.data)[row * csv->column_count + (size_t)(column - csv->columns)];
}

static bool ioi_csv_holds_bytes(const ioi_csv *csv, const ioi_csv_column *column) {
    for (size_t row = 0; row < csv->row_count; row++) {
        double value = ioi_csv_at(csv, row, column);
        if (!(value >= 0 && value <= 255 && value == floor(value))) return false;
    }
    return true;
}

static bool ioi_csv_counts_rows(const ioi_csv *csv, const ioi_csv_column *column) {
    for (size_t row = 0; row < csv->row_count; row++) {
        if (ioi_csv_at(csv, row, column) != (double)row + (ioi_csv_at(csv, 0, column) == 1)) return false;
    }
    return csv->row_count > 2;
}

/* Without a header: x y z, and then red green blue if there are just three more, and they could be. */
static bool ioi_csv_guess_names(ioi_csv *csv) {
    static const char *const names[] = {"x", "y", "z", "red", "green", "blue"};
    ioi_csv_column *found[6] = {NULL};
    size_t count = 0, bytes = 0;
    for (ioi_csv_column *column = csv->columns; column < csv->columns + csv->column_count; column++) {
        column->meaning = "";
        if (!column->numbers) continue;
        if (count < 6) found[count] = column;
        bytes += count++ >= 3 && ioi_csv_holds_bytes(csv, column);
    }
    csv->source->line = 0;
    if (count > 3 && ioi_csv_counts_rows(csv, found[0])) {
        return io_source_fail(csv->source, FX_INVALID,
                              "it has no header, and its first column counts the rows, so it may not be x; "
                              "add a line such as \"id x y z\"");
    }
    size_t named = count == 6 && bytes == 3 ? 6 : 3;
    for (size_t i = 0; i < named && found[i]; i++) {
        found[i]->name = io_span_of(names[i]);
        found[i]->meaning = io_cloud_meaning(found[i]->name);
    }
    if (count <= 3) return true;
    io_source_warn(csv->source,
                   "it has no header, so its columns are taken for x y z and %s; to say "
                   "otherwise, add a line such as \"x y z vx vy vz\"",
                   named == 6 ? "a colour" : "others with no meaning");
    return true;
}

/* For numbers as a spreadsheet shows them. The bytes past ASCII are those of no-break spaces, and of a minus sign. */
static const char *ioi_csv_hint(io_span cell) {
    if (strncmp(cell.at, "\xE2\x88\x92", 3) == 0) return " (write its minus sign as -)";
    const bool has_marks = strspn(cell.at, "0123456789+-.,' \xC2\xA0\xE2\x80\xAF") >= io_span_size(cell) &&
                           strcspn(cell.at, ",' \xC2\xE2") < io_span_size(cell);
    return has_marks ? " (write it with no marks for thousands)" : "";
}

/* A column that is not all numbers is left out, unless that would lose what a particle depends on. */
static bool ioi_csv_leave_out(ioi_csv *csv, const ioi_csv_column *column, io_span name) {
    io_span cell = column->misfit;
    char cause[IO_NAME_SIZE + 96] = "is empty";
    if (cell.at < cell.end) {
        snprintf(cause, sizeof cause, "holds \"%.*s\", which is not a number%s", io_span_width(cell), cell.at,
                 ioi_csv_hint(cell));
    }
    csv->source->line = column->misfit_line;
    if (strcmp(column->meaning, "position") == 0 || (*column->meaning && column->numbers))
        return io_source_fail(csv->source, FX_INVALID, "\"%.*s\" %s", io_span_width(name), name.at, cause);
    if (!column->numbers && !column->texts && !io_span_size(column->name)) return true;
    io_source_warn(csv->source, "\"%.*s\" is left out: on line %zu it %s", io_span_width(name), name.at,
                   column->misfit_line, cause);
    return true;
}

static bool ioi_csv_add_column(ioi_csv *csv, io_cloud *cloud, const ioi_csv_column *column) {
    char numbered[32];
    snprintf(numbered, sizeof numbered, "column%d", (int)(column - csv->columns) + 1);
    io_span name = io_span_size(column->name) ? column->name : io_span_of(numbered);
    if (column->misfit_line) return ioi_csv_leave_out(csv, column, name);
    const fx_column *to = io_cloud_add(cloud, name, column == csv->id_column ? FX_UINT64 : FX_FLOAT64, 1);
    if (!to) return false;
    if (column == csv->id_column) return memcpy(to->data, csv->ids.data, csv->ids.size) != NULL;
    bool varies = false;
    for (size_t row = 0; row < csv->row_count; row++) {
        ((double *)to->data)[row] = ioi_csv_at(csv, row, column);
        varies = varies || ioi_csv_at(csv, row, column) != ioi_csv_at(csv, 0, column);
    }
    if (varies && (io_span_is(name, "frame") || io_span_is(name, "timestep")))
        io_source_warn(csv->source, "\"%s\" varies, but all the rows are one frame; save a file a frame",
                       to->name);
    return true;
}

static bool ioi_csv_read_all(ioi_csv *csv, io_cloud *cloud) {
    ioi_csv_find_header(csv);
    if (!(csv->header.at ? ioi_csv_read_header(csv) : ioi_csv_find_rows(csv))) return false;
    if (!ioi_csv_read_rows(csv) || !ioi_csv_check_marks(csv)) return false;
    if (!csv->header.at && !csv->row_count) io_source_warn(csv->source, "it has no header and no rows");
    if (!csv->row_count) return true;
    if (!csv->header.at && !ioi_csv_guess_names(csv)) return false;
    bool ok = io_cloud_resize(cloud, csv->row_count);
    for (size_t i = 0; ok && i < csv->column_count; i++)
        ok = ioi_csv_add_column(csv, cloud, &csv->columns[i]);
    io_bytes_free(&csv->values);
    return ok && io_cloud_finish(cloud);
}

static bool ioi_csv_parse(io_source *source) {
    if (!io_source_is_text(source, "a table")) return false;
    ioi_csv *csv = (ioi_csv *)calloc(1, sizeof *csv);
    if (!csv) return io_source_no_memory(source);
    io_cloud cloud = {source, NULL, {NULL, 0, 0}};
    csv->source = source;
    bool ok = ioi_csv_read_all(csv, &cloud);
    io_cloud_free(&cloud);
    io_bytes_free(&csv->values);
    io_bytes_free(&csv->ids);
    free(csv);
    return ok;
}

fx_status io_read_table(const char *path, const io_read_options *options, io_scene *scene, fx_error *error) {
    return io_source_read_any(path, options, scene, error, ioi_csv_parse);
}

#endif /* IO_IMPLEMENTATION */
