/* Lines on stderr. Each starts with "cumemtrace: ", and what is formatted into it is escaped. */
#ifndef CMT_IO_DIAGNOSTIC_H
#define CMT_IO_DIAGNOSTIC_H

enum cmt_exit {
    CMT_EXIT_OK,     /* the command did its job, whatever the verdict */
    CMT_EXIT_FAILED, /* unreadable input, or output that could not be written */
    CMT_EXIT_MISUSE,
    CMT_EXIT_FOUND, /* `leaks --check` found one */
};

/* Returns CMT_EXIT_FAILED, for a command that is giving up. */
int cmt_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/*
 * One line that each call replaces. It shows only on a terminal, and only once the work has taken
 * long enough for somebody to wonder. Call cmt_progress_end before writing to stdout.
 */
void cmt_progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
void cmt_progress_end(void);

#endif
