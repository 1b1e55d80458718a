#include "tools/io/diagnostic.h"

#include <stdio.h>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "tools/io/clock.h"
#include "tools/io/terminal.h"

#define PROGRESS_DELAY_NS (200 * CMT_MILLISECOND_NS)
#define PROGRESS_INTERVAL_NS (50 * CMT_MILLISECOND_NS)
#define ERASE_LINE "\r\033[K"

static uint64_t progress_due_ns;
static bool progress_shows;

int cmt_complain(const char *format, ...)
{
    char message[2048];
    char escaped[4 * sizeof(message)];
    va_list values;

    va_start(values, format);
    vsnprintf(message, sizeof(message), format, values);
    va_end(values);
    cmt_text_escape(escaped, sizeof(escaped), message);
    cmt_progress_end();
    fprintf(stderr, "cumemtrace: %s\n", escaped);
    return CMT_EXIT_FAILED;
}

static bool is_progress_due(void)
{
    uint64_t now_ns = cmt_clock_read_ns(CLOCK_MONOTONIC);

    if (!progress_due_ns)
        progress_due_ns = now_ns + PROGRESS_DELAY_NS;
    if (now_ns < progress_due_ns)
        return false;
    progress_due_ns = now_ns + PROGRESS_INTERVAL_NS;
    return true;
}

void cmt_progress(const char *format, ...)
{
    if (!is_progress_due())
        return;

    CMT_SCOPED(cmt_terminal_close) struct cmt_terminal out = cmt_terminal_open(stderr);

    if (!out.interactive)
        return;
    fprintf(stderr, ERASE_LINE "cumemtrace: %s",
            cmt_width_fit(&out.arena, CMT_ARENA_FORMAT(&out.arena, format),
                          out.width - sizeof("cumemtrace: "), CMT_CUT_END));
    progress_shows = true;
}

void cmt_progress_end(void)
{
    if (progress_shows)
        fputs(ERASE_LINE, stderr);
    progress_shows = false;
}
