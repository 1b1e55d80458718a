/* The few macros that C lacks. Arguments may be evaluated twice. */
#ifndef CMT_BASE_MACROS_H
#define CMT_BASE_MACROS_H

#define CMT_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CMT_MIN(a, b) ((a) < (b) ? (a) : (b))
#define CMT_MAX(a, b) ((a) > (b) ? (a) : (b))

/* -1, 0 or 1, for qsort. */
#define CMT_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define CMT_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define CMT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#endif
