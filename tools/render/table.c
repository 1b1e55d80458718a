#include "tools/render/table.h"

#include "lib/base/macros.h"
#include "lib/base/text.h"
#include "tools/render/words.h"

enum {
    GAP = 2,
    LEAST_SHRUNK_WIDTH = 8
};

struct cmt_table_cell {
    const char *text;
    enum cmt_style style;
};

static void add(struct cmt_table *table, enum cmt_style style, const char *text)
{
    struct cmt_arena *arena = &table->out->arena;

    if (table->top && table->cell_count / table->column_count >= table->top)
        table->dropped_count++;
    else
        CMT_ARENA_PUSH(arena, table->cells, table->cell_count,
                       {cmt_text_printable(arena, text), style});
}

void cmt_table_cell(struct cmt_table *table, enum cmt_style style, const char *format, ...)
{
    add(table, style, CMT_ARENA_FORMAT(&table->out->arena, format));
}

void cmt_table_add(struct cmt_table *table, const char *const *texts)
{
    for (; *texts; texts++)
        add(table, CMT_STYLE_PLAIN, cmt_arena_string(&table->out->arena, *texts));
}

void cmt_table_skip(struct cmt_table *table, size_t count)
{
    while (count--)
        add(table, CMT_STYLE_PLAIN, "");
}

/* Returns the width of the whole table. */
static size_t measure(const struct cmt_table *table, size_t *widths)
{
    size_t total = 0;

    for (size_t i = 0; i < table->cell_count; i++) {
        size_t width = CMT_MIN(cmt_width(table->cells[i].text), table->out->width);

        widths[i % table->column_count] = CMT_MAX(widths[i % table->column_count], width);
    }
    for (size_t i = 0; i < table->column_count; i++) {
        if (widths[i] && table->columns[i].heading)
            widths[i] = CMT_MAX(widths[i], cmt_width(table->columns[i].heading));
        total += widths[i] ? GAP + widths[i] : 0;
    }
    return total;
}

static bool shrink_widest(const struct cmt_table *table, size_t *widths)
{
    size_t *widest = NULL;

    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].shrinks && widths[i] > (widest ? *widest : LEAST_SHRUNK_WIDTH))
            widest = &widths[i];
    if (widest)
        --*widest;
    return widest;
}

static void print_row(const struct cmt_table *table, const size_t *widths,
                      const struct cmt_table_cell *cells)
{
    struct cmt_terminal *out = table->out;
    size_t start = GAP;

    for (size_t i = 0; i < table->column_count; i++) {
        const struct cmt_column *column = &table->columns[i];
        const char *text = cmt_width_fit(&out->arena, cells[i].text, widths[i], column->cut);

        if (text[0]) {
            cmt_terminal_pad(out, start + (column->right ? widths[i] - cmt_width(text) : 0));
            cmt_terminal_print(out, cells[i].style, "%s", text);
        }
        start += widths[i] ? widths[i] + GAP : 0;
    }
    cmt_terminal_end_line(out);
}

void cmt_table_print(const struct cmt_table *table)
{
    struct cmt_arena *arena = &table->out->arena;
    size_t *widths = CMT_ARENA_NEW(arena, size_t, table->column_count);
    struct cmt_table_cell *headings =
        CMT_ARENA_NEW(arena, struct cmt_table_cell, table->column_count);
    bool has_headings = false;

    if (!table->cell_count)
        return;
    for (size_t total = measure(table, widths);
         total > table->out->width && shrink_widest(table, widths);)
        total--;
    for (size_t i = 0; i < table->column_count; i++) {
        const char *heading = table->columns[i].heading;

        headings[i] = (struct cmt_table_cell){heading ? heading : "", CMT_STYLE_FAINT};
        has_headings |= heading != NULL;
    }
    if (has_headings)
        print_row(table, widths, headings);
    for (size_t i = 0; i + table->column_count <= table->cell_count; i += table->column_count)
        print_row(table, widths, &table->cells[i]);
}

void cmt_table_print_titled(const struct cmt_table *table, const char *title, const char *things)
{
    size_t left_out = table->dropped_count / table->column_count;

    if (title && table->cell_count)
        cmt_terminal_heading(table->out, "%s", title);
    cmt_table_print(table);
    if (left_out)
        cmt_terminal_wrap(table->out, GAP, CMT_STYLE_FAINT,
                          "... and %s more %s%s; --top 0 lists all", cmt_words_count(left_out).text,
                          things, cmt_words_plural(left_out));
}
