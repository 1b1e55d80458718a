#include "tools/io/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/macros.h"
#include "lib/base/setting.h"
#include "lib/base/text.h"

enum {
    DEFAULT_WIDTH = 100,
    MOST_WIDTH = 500,
    MOST_PROSE_WIDTH = 120, /* longer lines are hard to read */
};

static const char *const style_codes[CMT_STYLE_SERIES + CMT_STYLE_SERIES_COUNT] = {
    [CMT_STYLE_STRONG] = "1",
    [CMT_STYLE_FAINT] = "2",
    [CMT_STYLE_BAD] = "1;31",
    [CMT_STYLE_WARNING] = "33",
    [CMT_STYLE_GOOD] = "32",
    [CMT_STYLE_SERIES] = "36",
    "35",
    "32",
    "33",
    "94",
};

struct cmt_terminal cmt_terminal_open(FILE *stream)
{
    struct cmt_terminal out = {.stream = stream, .width = DEFAULT_WIDTH};
    const char *kind = getenv("TERM");
    const char *no_colour = getenv("NO_COLOR");
    const char *columns_text = getenv("COLUMNS");
    struct winsize window;
    unsigned columns;

    out.interactive = isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
    out.colour = out.interactive && !(no_colour && no_colour[0]);
    if (ioctl(fileno(stream), TIOCGWINSZ, &window) == 0 && window.ws_col) {
        out.width = window.ws_col;
        out.height = window.ws_row;
    }
    if (columns_text && cmt_setting_count(columns_text, &columns) == 0 && columns)
        out.width = columns;
    out.width = CMT_MIN(CMT_MAX(out.width, CMT_TERMINAL_LEAST_WIDTH), MOST_WIDTH);
    return out;
}

void cmt_terminal_close(struct cmt_terminal *out)
{
    cmt_arena_release(&out->arena);
}

static void put(struct cmt_terminal *out, enum cmt_style style, const char *escaped)
{
    if (out->colour && style_codes[style] && escaped[0])
        fprintf(out->stream, "\033[%sm%s\033[0m", style_codes[style], escaped);
    else
        fputs(escaped, out->stream);
    out->column += cmt_width(escaped);
}

void cmt_terminal_print(struct cmt_terminal *out, enum cmt_style style, const char *format, ...)
{
    put(out, style, cmt_text_printable(&out->arena, CMT_ARENA_FORMAT(&out->arena, format)));
}

void cmt_terminal_end_line(struct cmt_terminal *out)
{
    fputc('\n', out->stream);
    out->column = 0;
    out->line_count++;
}

void cmt_terminal_line(struct cmt_terminal *out, enum cmt_style style, const char *format, ...)
{
    cmt_terminal_print(out, style, "%s", CMT_ARENA_FORMAT(&out->arena, format));
    cmt_terminal_end_line(out);
}

void cmt_terminal_pad(struct cmt_terminal *out, size_t column)
{
    for (; out->column < column; out->column++)
        fputc(' ', out->stream);
}

size_t cmt_terminal_room(const struct cmt_terminal *out)
{
    return out->width - CMT_MIN(out->column, out->width);
}

/* Whether the space at `at` is the one in "1.50 GiB". */
static bool precedes_unit(const char *text, size_t at)
{
    const char *unit = text + at + 1;

    return text[at - 1] >= '0' && text[at - 1] <= '9' && unit[0] &&
           cmt_text_starts_with(unit + 1, "iB");
}

/* A word that is too long stays whole, so that a path or a setting can be copied. */
static size_t line_length(const char *text, size_t columns)
{
    size_t fits = cmt_width_prefix(text, columns);

    if (!text[fits])
        return fits;
    for (size_t at = fits; at; at--)
        if (text[at] == ' ' && !precedes_unit(text, at))
            return at;
    return fits + strcspn(text + fits, " ");
}

static void wrap(struct cmt_terminal *out, size_t indent, enum cmt_style style, const char *text)
{
    size_t width = CMT_MIN(out->width, MOST_PROSE_WIDTH);

    text = cmt_text_printable(&out->arena, text);
    do {
        cmt_terminal_pad(out, indent);

        size_t length = line_length(text, width - CMT_MIN(out->column, width));

        put(out, style, cmt_arena_printf(&out->arena, "%.*s", (int)length, text));
        cmt_terminal_end_line(out);
        text += length + strspn(text + length, " ");
    } while (*text);
}

void cmt_terminal_wrap(struct cmt_terminal *out, size_t indent, enum cmt_style style,
                       const char *format, ...)
{
    wrap(out, indent, style, CMT_ARENA_FORMAT(&out->arena, format));
}

void cmt_terminal_heading(struct cmt_terminal *out, const char *format, ...)
{
    if (out->line_count)
        cmt_terminal_end_line(out);
    wrap(out, 0, CMT_STYLE_STRONG, CMT_ARENA_FORMAT(&out->arena, format));
}
