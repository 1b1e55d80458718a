/*
 * Aligned columns that fit the terminal. Cells are escaped, and live in the terminal's arena.
 *
 *     struct cmt_table table = {out, columns, .column_count = CMT_COUNT(columns)};
 *     CMT_TABLE_ADD(&table, name, cmt_size(bytes).text);    cell after cell, row after row
 *     cmt_table_print(&table);
 */
#ifndef CMT_RENDER_TABLE_H
#define CMT_RENDER_TABLE_H

#include "tools/io/terminal.h"

struct cmt_column {
    const char *heading; /* NULL in every column for a table with no heading row */
    bool right;          /* aligned as numbers are */
    bool shrinks;        /* is cut, as `cut` says, when the table is too wide */
    enum cmt_cut cut;
};

struct cmt_table {
    struct cmt_terminal *out;
    const struct cmt_column *columns;
    size_t column_count;
    struct cmt_table_cell *cells;
    size_t cell_count;
    size_t dropped_count; /* cells */
    size_t top;           /* if it is set, rows past this many are counted and not printed */
};

void cmt_table_cell(struct cmt_table *table, enum cmt_style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Adds a plain cell for each text. */
#define CMT_TABLE_ADD(table, ...) cmt_table_add(table, (const char *[]){__VA_ARGS__, NULL})
void cmt_table_add(struct cmt_table *table, const char *const *texts);

/* Adds `count` empty cells. */
void cmt_table_skip(struct cmt_table *table, size_t count);

/* Indented by two. A column whose cells are all empty is left out. */
void cmt_table_print(const struct cmt_table *table);

/* Unless it is empty: the title, if any, the table, and how many `things` were left out. */
void cmt_table_print_titled(const struct cmt_table *table, const char *title, const char *things);

#endif
