/*
 * Text for people. Everything printed through a terminal is escaped, format and arguments alike, so
 * names from a dump may be passed as they are; only cmt_terminal_end_line starts a new line.
 * Write errors stay on the stream, for whoever closes it.
 */
#ifndef CMT_IO_TERMINAL_H
#define CMT_IO_TERMINAL_H

#include <stdbool.h>
#include <stdio.h>

#include "lib/base/arena.h"
#include "tools/io/width.h"

#define CMT_TERMINAL_LEAST_WIDTH 40

/* Styles only decorate: the text must say everything without them. */
enum cmt_style {
    CMT_STYLE_PLAIN,
    CMT_STYLE_STRONG,
    CMT_STYLE_FAINT,
    CMT_STYLE_BAD,
    CMT_STYLE_WARNING,
    CMT_STYLE_GOOD,
    CMT_STYLE_SERIES, /* the first of CMT_STYLE_SERIES_COUNT colours that tell owners apart */
};

#define CMT_STYLE_SERIES_COUNT 5

struct cmt_terminal {
    FILE *stream;
    size_t width;     /* COLUMNS, else the terminal's, else 100 */
    size_t height;    /* 0 if there is no terminal */
    bool interactive; /* a terminal that understands cursor movement */
    bool colour;      /* and NO_COLOR is not set */
    size_t column;    /* where the next character goes, from 0 */
    size_t line_count;
    struct cmt_arena arena; /* for the caller's strings too, until the terminal is closed */
};

/* Borrows the stream. */
struct cmt_terminal cmt_terminal_open(FILE *stream);
void cmt_terminal_close(struct cmt_terminal *out);

void cmt_terminal_print(struct cmt_terminal *out, enum cmt_style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void cmt_terminal_end_line(struct cmt_terminal *out);

/* Both of the above. */
void cmt_terminal_line(struct cmt_terminal *out, enum cmt_style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Spaces up to `column`, if the line is not yet there. */
void cmt_terminal_pad(struct cmt_terminal *out, size_t column);

/* Continues the line, breaks between words onto lines that start at `indent`, and ends the last. */
void cmt_terminal_wrap(struct cmt_terminal *out, size_t indent, enum cmt_style style,
                       const char *format, ...) __attribute__((format(printf, 4, 5)));

/* A strong line, after a blank one unless it is the first. */
void cmt_terminal_heading(struct cmt_terminal *out, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The columns that are left on this line. */
size_t cmt_terminal_room(const struct cmt_terminal *out);

#endif
