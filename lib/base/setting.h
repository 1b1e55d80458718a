/* The values of CUMEMTRACE_ variables, read as people type them. */
#ifndef CMT_BASE_SETTING_H
#define CMT_BASE_SETTING_H

#include <stdbool.h>
#include <stddef.h>

/*
 * Copies `text` without the spaces, quotes and carriage return around it; NULL counts as empty.
 * Returns 0, -ENOENT if nothing is left, which means unset, or -ENAMETOOLONG.
 */
int cmt_setting_trim(const char *text, char *buffer, size_t size);

/* These take trimmed text in any case, and return 0 or -EINVAL. */
int cmt_setting_switch(const char *text, bool *on);       /* 1, true, Yes, ON; 0, false, no, off */
int cmt_setting_count(const char *text, unsigned *count); /* decimal, below a billion */
int cmt_setting_signal(const char *text, int *number); /* USR2, SIGUSR2, 12, RTMIN+1: catchable */

#endif
