#include "lib/analysis/leaks/trend.h"

#include "lib/base/macros.h"

enum {
    PARTS = 8,   /* a window is cut into this many, to see how evenly it rises */
    STARTS = 16, /* a window may start at each of this many fractions of the run */
};

struct envelope {
    const uint64_t *levels;
    uint64_t lows[CMT_MAX_INTERVALS];
    uint32_t count;
};

/* A stretch of the envelope, from a rise to the end. */
struct window {
    uint32_t first;
    uint32_t last;
    uint32_t stop;  /* rises from here on may yet be given back */
    uint32_t tooth; /* the longest time for which the level stood above the envelope */
    uint32_t rise_count;
    uint32_t longest_gap;
    uint32_t early_gap; /* the longest in the first two thirds */
    double cap;         /* no single rise counts for more */
    double total;
    double steps;
};

/* A straight line through PARTS values. */
struct line {
    double mean;
    double slope;
    double slope_variance;
};

static struct line fit_line(const double *values)
{
    const double middle = (PARTS - 1) / 2.0;
    const double spread = PARTS * (PARTS * PARTS - 1) / 12.0;
    struct line line = {0};

    for (int i = 0; i < PARTS; i++) {
        line.mean += values[i] / PARTS;
        line.slope += values[i] * (i - middle) / spread;
    }
    for (int i = 0; i < PARTS; i++) {
        double residual = values[i] - line.mean - line.slope * (i - middle);

        line.slope_variance += residual * residual / (PARTS - 2) / spread;
    }
    return line;
}

/* Whether `excess` is more than `errors` standard errors. */
static bool is_beyond(double excess, double errors, double variance)
{
    return excess > 0 && excess * excess > errors * errors * variance;
}

static double rise_at(const struct envelope *envelope, uint32_t i)
{
    return i ? (double)(envelope->lows[i] - envelope->lows[i - 1]) : 0;
}

static double capped_rise(const struct envelope *envelope, const struct window *window, uint32_t i)
{
    return CMT_MIN(rise_at(envelope, i), window->cap);
}

static double gain(const struct envelope *envelope, const struct window *window, uint32_t from,
                   uint32_t to)
{
    double total = 0;

    for (uint32_t i = from; i < to; i++)
        total += capped_rise(envelope, window, i);
    return total;
}

/* The longest stretch in [from, to) above the envelope that reaches `least_height` over it. */
static uint32_t longest_tooth(const struct envelope *envelope, uint32_t from, uint32_t to,
                              double least_height)
{
    uint32_t longest = 0, length = 0;
    bool tall = false;

    for (uint32_t i = from; i < to; i++) {
        uint64_t height = envelope->levels[i] - envelope->lows[i];

        length = height ? length + 1 : 0;
        tall = height && (tall || (double)height >= least_height);
        if (tall)
            longest = CMT_MAX(longest, length);
    }
    return longest;
}

/* A step or two in the midst of a slow leak must neither hide it nor add to its rate. */
static double choose_cap(const struct envelope *envelope, const struct window *window)
{
    double top[3] = {0}, total = 0;

    for (uint32_t i = window->first; i < window->stop; i++) {
        double rise = rise_at(envelope, i);

        total += rise;
        for (size_t place = 0; place < CMT_COUNT(top); place++) {
            double smaller = CMT_MIN(rise, top[place]);

            top[place] = CMT_MAX(rise, top[place]);
            rise = smaller;
        }
    }
    return top[0] > 4 * top[2] && top[0] > total / 10 ? top[2] : top[0];
}

/* A rising level takes only so long to make up for a fall; a longer tooth is a plateau's noise. */
static uint32_t unsettled_length(const struct envelope *envelope, const struct window *window)
{
    uint32_t length = envelope->count - window->first;
    double rate = gain(envelope, window, window->first, envelope->count) / length;
    double fall = (double)cmt_trend_deepest_fall(envelope->levels, window->first, envelope->count);

    return rate * window->tooth > 1.5 * fall ? (uint32_t)(1.5 * fall / rate) : window->tooth;
}

static struct window measure(const struct envelope *envelope, uint32_t first)
{
    struct window window = {.first = first, .last = first, .stop = envelope->count};
    double squares = 0, pending = 0;

    window.tooth = longest_tooth(envelope, first, envelope->count, 0);
    window.cap = choose_cap(envelope, &window);
    window.stop -= unsettled_length(envelope, &window);
    window.cap = choose_cap(envelope, &window);
    for (uint32_t i = first; i < window.stop; i++) {
        double rise = capped_rise(envelope, &window, i);

        window.total += rise;
        squares += rise * rise;
    }
    if (squares <= 0)
        return window;
    window.steps = window.total * window.total / squares;
    /* Trifling rises count only once they add up, or noise would keep a plateau alive. */
    for (uint32_t i = first; i < window.stop; i++) {
        pending += capped_rise(envelope, &window, i);
        if (pending * 4 < window.total / window.steps)
            continue;
        window.longest_gap = CMT_MAX(window.longest_gap, i - window.last);
        if ((i - first) * 3 <= (window.stop - first) * 2)
            window.early_gap = window.longest_gap;
        window.last = i;
        window.rise_count++;
        pending = 0;
    }
    return window;
}

static bool reaches_the_end(const struct envelope *envelope, const struct window *window)
{
    uint32_t length = window->stop - window->first;
    uint32_t silence = window->stop - 1 - window->last;
    uint32_t tail = CMT_MAX(length / 5, window->tooth + 1);
    double expected = window->total * tail / length;

    if (tail > length || window->longest_gap * 5 > length * 2 ||
        silence > CMT_MAX(window->longest_gap * 3 / 2, 1 + length / 16))
        return false;
    /* Where many rises were due in the last stretch, a good part of them must have come. */
    return window->steps * tail < 6.0 * length || window->early_gap * 2 > tail ||
           gain(envelope, window, envelope->count - tail, envelope->count) >= 0.35 * expected;
}

/* Each rise is spread over the usual time between two, so that a staircase looks straight. */
static void share_out(const struct envelope *envelope, const struct window *window, double *parts)
{
    double pace = (double)(window->last - window->first) / (window->rise_count - 1);
    double start = window->first - pace;
    double width = (CMT_MAX(window->last, window->stop - pace) - start) / PARTS;

    for (int part = 0; part < PARTS; part++) {
        double from = start + part * width;

        parts[part] = 0;
        for (uint32_t i = window->first; i <= window->last; i++) {
            double overlap = CMT_MIN(i, from + width) - CMT_MAX(i - pace, from);

            if (overlap > 0)
                parts[part] += capped_rise(envelope, window, i) * overlap / pace;
        }
    }
}

/*
 * Every curve looks straight over a short stretch. So a window that follows faster growth has to
 * prove that it is not flattening, while any other only must not be proven to.
 */
static bool keeps_its_pace(const struct envelope *envelope, const struct window *window,
                           double *bend)
{
    uint32_t length = window->stop - window->first;
    double share = (double)length / window->stop;
    double parts[PARTS], squares = 0;

    share_out(envelope, window, parts);
    for (int part = 0; part < PARTS; part++)
        squares += parts[part] * parts[part];
    if (window->total * window->total < 3.5 * squares)
        return false;

    struct line line = fit_line(parts);
    double scale = PARTS / line.mean;
    double variance = line.slope_variance * scale * scale;
    double earlier = gain(envelope, window, 0, window->first);

    *bend = line.slope * scale;
    if (earlier > 1.2 * window->total * window->first / length)
        return share >= 0.35 && window->steps >= 8 && is_beyond(*bend + 1.2 * share, 1, variance);
    return *bend >= -share || (*bend >= -1.6 && !is_beyond(-*bend, 2, variance));
}

/* A level that also falls may only be wandering: its lows must climb with some regularity. */
static bool drifts(const struct envelope *envelope, const struct window *window)
{
    uint32_t length = envelope->count - window->first;
    uint32_t part_count = CMT_MIN(PARTS, length / (window->tooth + 1));
    double previous = 0, changes = 0, sum = 0, squares = 0, change = 0;

    if ((double)cmt_trend_deepest_fall(envelope->levels, window->first, envelope->count) <
        window->total / 20)
        return true;
    for (uint32_t part = 0; part < part_count; part++) {
        uint32_t end = window->first + length * (part + 1) / part_count;
        uint64_t low = UINT64_MAX;

        for (uint32_t i = window->first + length * part / part_count; i < end; i++)
            low = CMT_MIN(low, envelope->levels[i]);
        change = (double)low - previous;
        previous = (double)low;
        if (!part || change > window->total)
            continue;
        changes++;
        sum += change;
        squares += change * change;
    }
    if (changes < 3)
        return false;

    double mean = sum / changes;
    double variance = (squares / changes - mean * mean) / (changes - 1);

    /* A few changes say little of their own spread. */
    return change > mean / 5 && is_beyond(mean, changes < 5 ? 4.5 : 3.5, variance);
}

/* The rate is that of the steady part: without a fast warm-up, or a stall after the first step. */
static uint32_t skip_warm_up(const struct envelope *envelope, const struct window *window)
{
    uint32_t middle = (window->first + window->last) / 2, start = window->first;
    double late = gain(envelope, window, middle + 1, window->last + 1) / (window->last - middle);
    double step = window->total / window->steps;
    double head = 0, worst = 2 * step;

    for (uint32_t i = window->first + 1; i <= middle; i++) {
        double rise = capped_rise(envelope, window, i);
        double usual = late * (i - window->first);

        head += rise;

        double misfit = CMT_MAX(head - 1.7 * usual, usual / 2 - (head - rise) - step);

        if (rise > 0 && misfit > worst) {
            worst = misfit;
            start = i;
        }
    }
    return start;
}

static bool rises_steadily(const struct envelope *envelope, uint32_t first, uint32_t least_length,
                           struct cmt_trend *trend)
{
    struct window window = measure(envelope, first);
    uint32_t length = envelope->count - first;
    uint32_t last = window.last + (envelope->count - window.stop);

    if (window.rise_count < CMT_TREND_LEAST_RISES || window.steps < 4 ||
        last + 1 - first < least_length || !reaches_the_end(envelope, &window))
        return false;
    /* What rose as far and as slowly before, and fell again, is in one more of its cycles. */
    if (longest_tooth(envelope, 0, first, window.total / 2) * 4 >= length)
        return false;
    if (!keeps_its_pace(envelope, &window, &trend->bend) || !drifts(envelope, &window))
        return false;

    uint32_t start = skip_warm_up(envelope, &window);

    trend->first = first;
    trend->last = last;
    trend->steps = window.steps;
    trend->per_interval =
        gain(envelope, &window, start + 1, window.last + 1) / (window.last - start);
    return true;
}

/* A buffer that doubles when full: its last few rises are most of its growth, and far apart. */
static bool doubles(const struct envelope *envelope, uint32_t least_length, struct cmt_trend *trend)
{
    uint32_t rises[CMT_TREND_LEAST_RISES]; /* the latest first */
    size_t found = 0;

    for (uint32_t i = envelope->count - 1; i && found < CMT_COUNT(rises); i--)
        if (rise_at(envelope, i) > 0)
            rises[found++] = i;
    if (found < CMT_COUNT(rises) || rises[0] - rises[found - 1] < least_length ||
        longest_tooth(envelope, 0, envelope->count, 0) * 4 > rises[0] - rises[found - 1])
        return false;
    for (size_t i = 0; i + 2 < found; i++) {
        double factor = rise_at(envelope, rises[i]) / rise_at(envelope, rises[i + 1]);
        double gap = rises[i] - rises[i + 1], earlier_gap = rises[i + 1] - rises[i + 2];

        if (factor < 1.3 || factor > 4 || gap + 1 < 0.8 * earlier_gap ||
            gap - 1 > 1.25 * factor * (earlier_gap + 1))
            return false;
    }

    double gap = rises[0] - rises[1], next_gap = gap * gap / (rises[1] - rises[2]);

    *trend = (struct cmt_trend){.first = rises[found - 1],
                                .last = rises[0],
                                .per_interval = rise_at(envelope, rises[0]) / gap,
                                .steps = (double)found};
    return envelope->count - 1 - rises[0] <= 1.1 * next_gap + 1;
}

bool cmt_trend_find(const uint64_t *levels, uint32_t count, uint32_t least_length,
                    struct cmt_trend *trend)
{
    struct envelope envelope = {.levels = levels, .count = count};
    uint32_t rise_count = 0, first = 0;

    if (count <= CMT_TREND_LEAST_RISES)
        return false;
    envelope.lows[count - 1] = levels[count - 1];
    for (uint32_t i = count - 1; i--;) {
        envelope.lows[i] = CMT_MIN(levels[i], envelope.lows[i + 1]);
        rise_count += envelope.lows[i] < envelope.lows[i + 1];
    }
    if (rise_count < CMT_TREND_LEAST_RISES)
        return false;
    for (uint32_t start = 0; start < STARTS; start++) {
        if (first > count * start / STARTS)
            continue;
        first = count * start / STARTS + 1;
        while (first < count && rise_at(&envelope, first) <= 0)
            first++;
        if (first < count && rises_steadily(&envelope, first, least_length, trend))
            return true;
    }
    return doubles(&envelope, least_length, trend);
}

uint64_t cmt_trend_deepest_fall(const uint64_t *levels, uint32_t first, uint32_t count)
{
    uint64_t high = 0, deepest = 0;

    for (uint32_t i = first; i < count; i++) {
        high = CMT_MAX(high, levels[i]);
        deepest = CMT_MAX(deepest, high - levels[i]);
    }
    return deepest;
}

bool cmt_trend_allows(const uint64_t *levels, uint32_t first, uint32_t count, double per_interval)
{
    uint32_t width = (count - first) / PARTS;
    double means[PARTS] = {0};

    if (!width)
        return false;
    for (uint32_t i = 0; i < width * PARTS; i++)
        means[i / width] += (double)levels[count - width * PARTS + i] / width;

    struct line line = fit_line(means);

    return !is_beyond(0.8 * per_interval * width - line.slope, 3, line.slope_variance);
}
