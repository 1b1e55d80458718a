#include "lib/analysis/leaks/trend.h"

#include "lib/base/macros.h"

/* A pause longer than this share of a rise divides it in two, and only the second part counts. */
#define LONGEST_PAUSE_SHARE 0.34

/* A rise has stopped if it has now been silent for this many of its usual long pauses. */
#define PAUSES_TO_STOP 2

/* The rate of its second half must be this share of that of its first. A filling cache slows. */
#define LEAST_PACE 0.6

/* The same when only a rise's second half is judged, over which a cache slows half as much. */
#define LEAST_LATE_PACE 0.8

/* A rise this many times any other is something else that was allocated at the same line. */
#define JUMP_FACTOR 4

/* A growing array takes 1.5 or 2 times its size, and then lasts that much longer. */
#define LEAST_ARRAY_FACTOR 1.25

struct envelope {
    const uint64_t *levels;
    uint32_t count;
    uint64_t lows[CMT_TREND_MOST_LEVELS];
    uint32_t rises[CMT_TREND_MOST_LEVELS]; /* their places */
    double sums[CMT_TREND_MOST_LEVELS];    /* of the rises up to each, without a jump */
    uint32_t rise_count;
};

static double rise_size(const struct envelope *envelope, uint32_t rise)
{
    uint32_t place = envelope->rises[rise];

    return (double)(envelope->lows[place] - envelope->lows[place - 1]);
}

static void find_envelope(struct envelope *envelope)
{
    double largest = 0, second = 0, sum = 0;

    envelope->lows[envelope->count - 1] = envelope->levels[envelope->count - 1];
    for (uint32_t i = envelope->count - 1; i--;)
        envelope->lows[i] = CMT_MIN(envelope->levels[i], envelope->lows[i + 1]);
    for (uint32_t i = 1; i < envelope->count; i++) {
        if (envelope->lows[i] == envelope->lows[i - 1])
            continue;
        envelope->rises[envelope->rise_count] = i;

        double size = rise_size(envelope, envelope->rise_count++);

        second = CMT_MAX(second, CMT_MIN(size, largest));
        largest = CMT_MAX(largest, size);
    }
    for (uint32_t i = 0; i < envelope->rise_count; i++) {
        double size = rise_size(envelope, i);

        sum += size > JUMP_FACTOR * second ? second : size;
        envelope->sums[i] = sum;
    }
}

static uint32_t pause_before(const struct envelope *envelope, uint32_t rise)
{
    return envelope->rises[rise] - envelope->rises[rise - 1];
}

/* The rise that ends the longest pause between two others. `first` must be below `last`. */
static uint32_t longest_pause(const struct envelope *envelope, uint32_t first, uint32_t last)
{
    uint32_t longest = last;

    for (uint32_t i = first + 1; i < last; i++)
        if (pause_before(envelope, i) > pause_before(envelope, longest))
            longest = i;
    return longest;
}

/* The second longest, since one long pause may be all that lies between two warm-ups. */
static uint32_t usual_long_pause(const struct envelope *envelope, uint32_t first, uint32_t last)
{
    uint32_t longest = longest_pause(envelope, first, last), pause = 1;

    for (uint32_t i = first + 1; i <= last; i++)
        if (i != longest)
            pause = CMT_MAX(pause, pause_before(envelope, i));
    return pause;
}

static uint32_t find_onset(const struct envelope *envelope)
{
    uint32_t first = 0, last = envelope->rise_count - 1;

    while (first < last) {
        uint32_t rise = longest_pause(envelope, first, last);
        uint32_t pause = pause_before(envelope, rise);

        if (pause == 1 || pause <= LONGEST_PAUSE_SHARE * (envelope->count - envelope->rises[first]))
            break;
        first = rise;
    }
    return first;
}

static double rate(const struct envelope *envelope, uint32_t first, uint32_t last)
{
    return (envelope->sums[last] - envelope->sums[first]) /
           (envelope->rises[last] - envelope->rises[first]);
}

/* The rise that is nearest to halfway, and is neither the first nor the last. */
static uint32_t middle_rise(const struct envelope *envelope, uint32_t first, uint32_t last)
{
    uint32_t middle = first + 1;

    while (middle + 1 < last &&
           2 * envelope->rises[middle] < envelope->rises[first] + envelope->rises[last])
        middle++;
    return middle;
}

/* The rate of the second half, as a share of that of the first. An overdue rise slows it. */
static double pace(const struct envelope *envelope, uint32_t first, uint32_t last)
{
    if (last - first < 2)
        return 1;

    uint32_t middle = middle_rise(envelope, first, last);
    double length = envelope->rises[last] - envelope->rises[middle];
    double overdue = envelope->count - 1 - envelope->rises[last] - length / (last - middle);

    return rate(envelope, middle, last) * length / (length + CMT_MAX(overdue, 0)) /
           rate(envelope, first, middle);
}

static double deepest_fall(const struct envelope *envelope, uint32_t from)
{
    uint64_t deepest = 0;

    for (uint32_t i = from; i < envelope->count; i++)
        deepest = CMT_MAX(deepest, envelope->levels[i] - envelope->lows[i]);
    return (double)deepest;
}

/* The last rises do not count, up to the depth of earlier falls: they may yet be given back. */
static bool reaches_the_end(const struct envelope *envelope, uint32_t first, double fall)
{
    uint32_t last = envelope->rise_count - 1, settled = last;

    while (settled > first && envelope->sums[last] - envelope->sums[settled - 1] <= fall)
        settled--;
    if (settled == first)
        return false;

    return envelope->count - 1 - envelope->rises[settled] <=
           PAUSES_TO_STOP * usual_long_pause(envelope, first, settled) +
               fall / rate(envelope, first, settled);
}

/* What has been nearly as high before, and came down again, is in one more of its cycles. */
static bool is_a_record(const struct envelope *envelope, const struct cmt_trend *trend)
{
    uint64_t halfway = envelope->lows[trend->first - 1] + trend->gain / 2;

    for (uint32_t i = 0; i < trend->first; i++)
        if (envelope->levels[i] > halfway)
            return false;
    return true;
}

/* Whether its last rises are each larger than the one before, and later by as much. */
static bool grows_like_an_array(const struct envelope *envelope)
{
    uint32_t last = envelope->rise_count - 1;

    if (envelope->rise_count < CMT_TREND_LEAST_RISES)
        return false;
    for (uint32_t i = envelope->rise_count - CMT_TREND_LEAST_RISES + 2; i <= last; i++)
        if (rise_size(envelope, i) < LEAST_ARRAY_FACTOR * rise_size(envelope, i - 1) ||
            pause_before(envelope, i) < LEAST_ARRAY_FACTOR * pause_before(envelope, i - 1))
            return false;
    return envelope->count - 1 - envelope->rises[last] <=
           (PAUSES_TO_STOP + 1) * pause_before(envelope, last);
}

bool cmt_trend_find(const uint64_t *levels, uint32_t count, uint32_t least_rises,
                    struct cmt_trend *trend)
{
    struct envelope envelope = {.levels = levels, .count = count};

    if (count <= least_rises || least_rises < 2)
        return false;
    find_envelope(&envelope);
    if (envelope.rise_count < least_rises)
        return false;

    bool is_array = grows_like_an_array(&envelope);
    uint32_t first = is_array ? 0 : find_onset(&envelope), last = envelope.rise_count - 1;
    uint32_t steady = first;

    if (last + 1 - first < least_rises)
        return false;
    /* A leak may follow a faster warm-up, and then its second half must pass alone. */
    if (!is_array && pace(&envelope, first, last) < LEAST_PACE) {
        steady = middle_rise(&envelope, first, last);
        if (last + 1 - steady < least_rises || pace(&envelope, steady, last) < LEAST_LATE_PACE)
            return false;
    }
    *trend = (struct cmt_trend){
        .first = envelope.rises[first],
        .last = envelope.rises[last],
        .rise_count = last + 1 - first,
        .gain = envelope.lows[count - 1] - envelope.lows[envelope.rises[first] - 1],
        .own_gain = envelope.sums[last] - (first ? envelope.sums[first - 1] : 0),
        .quickens = pace(&envelope, steady, last) * LEAST_PACE > 1,
        .steady_first = envelope.rises[steady],
        .steady_gain = envelope.sums[last] - envelope.sums[steady],
    };

    double fall = deepest_fall(&envelope, trend->steady_first);

    return fall <= CMT_TREND_DEEPEST_FALL_SHARE * trend->steady_gain &&
           (is_array || reaches_the_end(&envelope, steady, fall)) && is_a_record(&envelope, trend);
}
