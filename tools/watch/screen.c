#include "tools/watch/screen.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/macros.h"
#include "lib/base/units.h"

/* The alternate screen, with no cursor and no wrapping; and back. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define CLEAR_LINE "\033[K"
#define CLEAR_REST "\033[J"

static void take_terminal(struct cmt_screen *screen)
{
    if (!screen->in_place)
        return;
    screen->reads_keys =
        tcgetpgrp(STDIN_FILENO) == getpgrp() && tcgetattr(STDIN_FILENO, &screen->modes) == 0;
    if (screen->reads_keys) {
        struct termios keys = screen->modes;

        keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        keys.c_cc[VMIN] = 1;
        keys.c_cc[VTIME] = 0;
        tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    }
    fputs(ENTER, stdout);
}

static void return_terminal(const struct cmt_screen *screen)
{
    if (!screen->in_place)
        return;
    fputs(LEAVE, stdout);
    fflush(stdout);
    if (screen->reads_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &screen->modes);
}

int cmt_screen_open(struct cmt_screen *screen, bool in_place)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGQUIT, SIGTSTP, SIGWINCH};
    sigset_t caught;

    *screen = (struct cmt_screen){.in_place = in_place};
    sigemptyset(&caught);
    for (size_t i = 0; in_place && i < CMT_COUNT(numbers); i++)
        sigaddset(&caught, numbers[i]);
    screen->signals = signalfd(-1, &caught, SFD_CLOEXEC);
    if (screen->signals < 0)
        return -errno;
    sigprocmask(SIG_BLOCK, &caught, &screen->blocked);
    take_terminal(screen);
    return 0;
}

void cmt_screen_show(const struct cmt_screen *screen, const char *text, size_t height)
{
    if (!screen->in_place) {
        fputs(text, stdout);
        fflush(stdout);
        return;
    }
    fputs(HOME, stdout);
    for (size_t line = 0; *text && (!height || line < height); line++) {
        size_t length = strcspn(text, "\n");

        /* A new line after the last would scroll the first away. */
        printf("%s" CLEAR_LINE "%.*s", line ? "\n" : "", (int)length, text);
        text += length + (text[length] == '\n');
    }
    fputs(CLEAR_REST, stdout);
    fflush(stdout);
}

static bool handle_signal(struct cmt_screen *screen)
{
    struct signalfd_siginfo signal;

    if (read(screen->signals, &signal, sizeof(signal)) != sizeof(signal))
        return false;
    if (signal.ssi_signo == SIGTSTP) {
        return_terminal(screen);
        raise(SIGSTOP);
        take_terminal(screen);
    }
    return signal.ssi_signo == SIGTSTP || signal.ssi_signo == SIGWINCH;
}

bool cmt_screen_wait(struct cmt_screen *screen, uint64_t time_ns)
{
    struct timespec limit = {(time_t)(time_ns / CMT_SECOND_NS), (long)(time_ns % CMT_SECOND_NS)};
    struct pollfd sources[] = {
        {.fd = screen->signals, .events = POLLIN},
        {.fd = screen->reads_keys ? STDIN_FILENO : -1, .events = POLLIN},
        {.fd = STDOUT_FILENO}, /* for the error that tells that a pipe's reader has gone */
    };
    char key;

    if (ppoll(sources, CMT_COUNT(sources), &limit, NULL) <= 0)
        return true;
    if (sources[0].revents)
        return handle_signal(screen);
    if (sources[1].revents)
        return read(STDIN_FILENO, &key, 1) == 1 && key != 'q' && key != 'Q';
    return false;
}

void cmt_screen_close(struct cmt_screen *screen)
{
    return_terminal(screen);
    close(screen->signals);
    sigprocmask(SIG_SETMASK, &screen->blocked, NULL);
}
