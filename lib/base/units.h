/* Sizes and times: their units, and how people read and type them. Nothing depends on the locale.
 */
#ifndef CMT_BASE_UNITS_H
#define CMT_BASE_UNITS_H

#include <stdint.h>

#define CMT_KIB ((uint64_t)1 << 10)
#define CMT_MIB ((uint64_t)1 << 20)
#define CMT_GIB ((uint64_t)1 << 30)

#define CMT_MILLISECOND_NS ((uint64_t)1000000)
#define CMT_SECOND_NS (1000 * CMT_MILLISECOND_NS)
#define CMT_MINUTE_NS (60 * CMT_SECOND_NS)
#define CMT_HOUR_NS (60 * CMT_MINUTE_NS)

/* Returned by value, so `cmt_size(bytes).text` can be an argument of printf. */
struct cmt_quantity {
    char text[32];
};

/* Three significant digits: "512 B", "1.50 GiB", "20.0 MiB", "212 MiB". */
struct cmt_quantity cmt_size(uint64_t bytes);
struct cmt_quantity cmt_signed_size(int64_t bytes);

/* "40 ms", "3.2 s", "12 min", "9.0 hours", "15 days". */
struct cmt_quantity cmt_duration(uint64_t time_ns);

/* Reads "30", "1.5s", "500ms", "2 min" or "1 Hour"; a bare number is seconds. 0 or -EINVAL. */
int cmt_duration_parse(const char *text, uint64_t *time_ns);

#endif
