/*
 * Where a live view goes: a terminal's alternate screen, redrawn in place, or else a plain stream.
 * There is one at a time. While it is open, the signals that end or suspend us come through
 * cmt_screen_wait, so the terminal is always left as it was found.
 */
#ifndef CMT_WATCH_SCREEN_H
#define CMT_WATCH_SCREEN_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <termios.h>

struct cmt_screen {
    bool in_place;
    bool reads_keys;
    struct termios modes; /* as they were */
    sigset_t blocked;     /* likewise */
    int signals;          /* a signalfd */
};

/* Returns 0 or a negative errno. */
int cmt_screen_open(struct cmt_screen *screen, bool in_place);

/* In place, shows at most `height` lines; 0 for all. */
void cmt_screen_show(const struct cmt_screen *screen, const char *text, size_t height);

/* Returns early if the view needs redrawing. Returns false when the user has had enough. */
bool cmt_screen_wait(struct cmt_screen *screen, uint64_t time_ns);

void cmt_screen_close(struct cmt_screen *screen);

#endif
