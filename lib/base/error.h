/* Why a call failed, in words for the user. The caller owns the struct; nothing is allocated. */
#ifndef CMT_BASE_ERROR_H
#define CMT_BASE_ERROR_H

struct cmt_error {
    char message[1024];
};

/* Sets the message and returns `code`, a negative errno. */
int cmt_fail(struct cmt_error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
