/* A level through a run, in a few lines of plain characters. */
#include "tools/leaks/findings.h"

#include <string.h>

#include "lib/base/macros.h"
#include "lib/base/units.h"
#include "tools/render/words.h"

enum {
    ROWS = 5,
    MOST_COLUMNS = 60,
    LABEL_COLUMNS = 11,
    MARGIN = LABEL_COLUMNS + 2,
};

/* A cell, by how much of it is below the level. */
static const char shades[] = " .:#";

struct plot {
    uint64_t levels[MOST_COLUMNS];
    size_t count;
    uint64_t low;
    uint64_t high;
};

static void sample(const struct cmt_point *points, size_t point_count, struct plot *plot)
{
    for (size_t column = 0; column < plot->count; column++) {
        size_t from = column * point_count / plot->count;
        size_t to = CMT_MAX((column + 1) * point_count / plot->count, from + 1);
        uint64_t level = UINT64_MAX;

        for (size_t i = from; i < to; i++)
            level = CMT_MIN(level, points[i].floor);
        plot->levels[column] = level;
        plot->high = CMT_MAX(plot->high, level);
    }

    /* From zero, a slow leak on top of a large steady level would not show. */
    plot->low = plot->high;
    for (size_t column = plot->count / 4; column < plot->count * 3 / 4; column++)
        plot->low = CMT_MIN(plot->low, plot->levels[column]);
    plot->low = plot->low > plot->high / 3 * 2 ? plot->low - (plot->high - plot->low) / 2 : 0;
}

static void print_row(struct cmt_terminal *out, const struct plot *plot, int row)
{
    const int steps = (int)strlen(shades) - 1;
    double range = (double)CMT_MAX(plot->high - plot->low, 1);
    char cells[MOST_COLUMNS + 1] = "";
    size_t length = 0;

    for (size_t column = 0; column < plot->count; column++) {
        uint64_t height = plot->levels[column] - CMT_MIN(plot->levels[column], plot->low);
        int filled = (int)((double)height / range * ROWS * steps + 0.5) - row * steps;

        cells[column] = shades[CMT_MAX(0, CMT_MIN(filled, steps))];
        if (filled > 0)
            length = column + 1;
    }
    cells[length] = '\0';

    struct cmt_quantity label = cmt_size(row ? plot->high : plot->low);

    cmt_terminal_print(out, CMT_STYLE_FAINT, "%*s |", LABEL_COLUMNS,
                       row == 0 || row == ROWS - 1 ? label.text : "");
    cmt_terminal_line(out, CMT_STYLE_WARNING, "%s", cells);
}

void cmt_plot_print(struct cmt_terminal *out, const struct cmt_snapshot *snapshot,
                    const struct cmt_growth *growth)
{
    const struct cmt_timeline *timeline = &snapshot->timeline;
    /* What a program frees as it exits would only take up room. */
    uint64_t end_ns =
        snapshot->moment.reason == CMT_REASON_EXIT ? growth->end_ns : snapshot->moment.time_ns;
    uint64_t count = CMT_MIN(end_ns / timeline->interval_ns, timeline->interval_count);
    struct plot plot = {.count = CMT_MIN(MOST_COLUMNS, out->width - MARGIN - 1)};
    const char *end = cmt_arena_string(&out->arena, cmt_duration(end_ns).text);

    if (growth->last_step) {
        count = snapshot->period_count;
        end = cmt_arena_printf(&out->arena, "step %s", cmt_words_count(snapshot->steps.count).text);
    }
    sample(growth->points, CMT_MAX(count, 1), &plot);
    for (int row = ROWS; row--;)
        print_row(out, &plot, row);
    cmt_terminal_pad(out, MARGIN);
    cmt_terminal_line(out, CMT_STYLE_FAINT, "0%*s", (int)plot.count - 1, end);
}
