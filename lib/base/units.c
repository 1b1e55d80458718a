#include "lib/base/units.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "lib/base/macros.h"

#define DAY_NS (24 * CMT_HOUR_NS)

static struct cmt_quantity decimal(const char *sign, double value, int places, const char *unit)
{
    struct cmt_quantity quantity;
    unsigned scale = places == 2 ? 100 : places == 1 ? 10 : 1;
    unsigned scaled = (unsigned)(value * scale + 0.5);

    if (places)
        snprintf(quantity.text, sizeof(quantity.text), "%s%u.%0*u %s", sign, scaled / scale, places,
                 scaled % scale, unit);
    else
        snprintf(quantity.text, sizeof(quantity.text), "%s%u %s", sign, scaled, unit);
    return quantity;
}

static struct cmt_quantity size(const char *sign, uint64_t bytes)
{
    static const char units[][4] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    size_t unit = 0;

    for (; value >= 1023.5; unit++)
        value /= 1024;
    return decimal(sign, value, !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2, units[unit]);
}

struct cmt_quantity cmt_size(uint64_t bytes)
{
    return size("", bytes);
}

struct cmt_quantity cmt_signed_size(int64_t bytes)
{
    return bytes < 0 ? size("-", -(uint64_t)bytes) : size("", (uint64_t)bytes);
}

static struct cmt_quantity time_in(uint64_t time_ns, uint64_t unit_ns, const char *unit)
{
    double value = (double)time_ns / (double)unit_ns;

    return decimal("", value, value < 9.95 && unit_ns > CMT_MILLISECOND_NS, unit);
}

struct cmt_quantity cmt_duration(uint64_t time_ns)
{
    if (time_ns < CMT_SECOND_NS)
        return time_in(time_ns, CMT_MILLISECOND_NS, "ms");
    if (time_ns < 2 * CMT_MINUTE_NS)
        return time_in(time_ns, CMT_SECOND_NS, "s");
    if (time_ns < 2 * CMT_HOUR_NS)
        return time_in(time_ns, CMT_MINUTE_NS, "min");
    if (time_ns < 2 * DAY_NS)
        return time_in(time_ns, CMT_HOUR_NS, "hours");
    return time_in(time_ns, DAY_NS, "days");
}

/* Returns the end of the number, or NULL if it has no digit. */
static const char *parse_decimal(const char *text, double *value)
{
    bool any = false;
    double place = 1;

    for (*value = 0; *text >= '0' && *text <= '9'; text++, any = true)
        *value = *value * 10 + (*text - '0');
    if (*text == '.')
        for (text++; *text >= '0' && *text <= '9'; text++, any = true) {
            place /= 10;
            *value += (*text - '0') * place;
        }
    return any ? text : NULL;
}

int cmt_duration_parse(const char *text, uint64_t *time_ns)
{
    static const struct {
        char names[5][16];
        uint64_t time_ns;
    } units[] = {
        {{"", "s", "sec", "second"}, CMT_SECOND_NS},
        {{"ms", "msec", "millisecond"}, CMT_MILLISECOND_NS},
        {{"m", "min", "minute"}, CMT_MINUTE_NS},
        {{"h", "hr", "hour"}, CMT_HOUR_NS},
        {{"d", "day"}, DAY_NS},
    };
    double value;

    text = parse_decimal(text, &value);
    if (!text)
        return -EINVAL;
    text += strspn(text, " \t");

    size_t length = strlen(text);

    if (length > 2 && (text[length - 1] == 's' || text[length - 1] == 'S'))
        length--;
    for (size_t unit = 0; unit < CMT_COUNT(units); unit++)
        for (size_t i = 0; i < CMT_COUNT(units[unit].names); i++) {
            const char *name = units[unit].names[i];

            if (strlen(name) != length || strncasecmp(name, text, length) != 0)
                continue;
            value *= (double)units[unit].time_ns;
            if (value > 0x1p62)
                return -EINVAL;
            *time_ns = (uint64_t)(value + 0.5);
            return 0;
        }
    return -EINVAL;
}
