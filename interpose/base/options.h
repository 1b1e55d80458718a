/* The CUMEMTRACE_ variables, read once, when first needed. Any thread may call these. */
#ifndef CMT_BASE_OPTIONS_H
#define CMT_BASE_OPTIONS_H

#include "lib/options/variables.h"

/* Says nothing of bad values, which get their defaults: a process without CUDA stays silent. */
const struct cmt_options *cmt_options(void);

/* One warning for each bad value and each unknown name. */
typedef __attribute__((format(printf, 1, 2))) void cmt_complainer(const char *format, ...);
void cmt_options_complain(cmt_complainer *warn);

/* Remembered at the first call, which the library's constructor makes. "" if unknown. */
const char *cmt_options_starting_directory(void);

#endif
