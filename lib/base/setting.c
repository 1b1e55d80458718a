#include "lib/base/setting.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <strings.h>

#include "lib/base/macros.h"

/* The length of the space or quote, straight or curly, that `text` starts with; else 0. */
static size_t padding_length(const char *text)
{
    static const char wide[][4] = {"\u00a0", "\u2018", "\u2019", "\u201c", "\u201d", "\ufeff"};

    for (size_t i = 0; i < CMT_COUNT(wide); i++)
        if (strncmp(text, wide[i], strlen(wide[i])) == 0)
            return strlen(wide[i]);
    return *text && strchr(" \t\r\n\"'", *text);
}

int cmt_setting_trim(const char *text, char *buffer, size_t size)
{
    size_t length = 0;

    if (!text)
        return -ENOENT;
    while (padding_length(text))
        text += padding_length(text);
    for (size_t i = 0; text[i];) {
        size_t padding = padding_length(text + i);

        i += padding ? padding : 1;
        if (!padding)
            length = i;
    }
    if (!length)
        return -ENOENT;
    if (length >= size)
        return -ENAMETOOLONG;
    memcpy(buffer, text, length);
    buffer[length] = '\0';
    return 0;
}

int cmt_setting_switch(const char *text, bool *on)
{
    static const char words[][6] = {"0", "1", "false", "true", "no", "yes", "off", "on", "n", "y"};

    for (size_t i = 0; i < CMT_COUNT(words); i++)
        if (strcasecmp(text, words[i]) == 0) {
            *on = i % 2;
            return 0;
        }
    return -EINVAL;
}

int cmt_setting_count(const char *text, unsigned *count)
{
    size_t digits = strspn(text, "0123456789");

    if (!digits || digits > 9 || text[digits])
        return -EINVAL;
    for (*count = 0; *text; text++)
        *count = *count * 10 + (unsigned)(*text - '0');
    return 0;
}

static int signal_number(const char *name)
{
    static const struct {
        char name[8];
        int number;
    } signals[] = {
        {"HUP", SIGHUP},   {"INT", SIGINT},   {"QUIT", SIGQUIT},     {"USR1", SIGUSR1},
        {"USR2", SIGUSR2}, {"ALRM", SIGALRM}, {"TERM", SIGTERM},     {"CONT", SIGCONT},
        {"URG", SIGURG},   {"XCPU", SIGXCPU}, {"VTALRM", SIGVTALRM}, {"PROF", SIGPROF},
        {"IO", SIGIO},     {"PWR", SIGPWR},   {"WINCH", SIGWINCH},
    };
    unsigned number = 0;

    if (strcasecmp(name, "RTMIN") == 0 ||
        (strncasecmp(name, "RTMIN+", 6) == 0 && cmt_setting_count(name + 6, &number) == 0))
        return SIGRTMIN + (int)number;
    if (cmt_setting_count(name, &number) == 0 && (int)number >= SIGRTMIN)
        return (int)number;
    /* Faults are not listed: a handler that returned from one would run for ever. */
    for (size_t i = 0; i < CMT_COUNT(signals); i++)
        if (strcasecmp(name, signals[i].name) == 0 || signals[i].number == (int)number)
            return signals[i].number;
    return 0;
}

int cmt_setting_signal(const char *text, int *number)
{
    int found = signal_number(strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text);

    if (!found || found > SIGRTMAX)
        return -EINVAL;
    *number = found;
    return 0;
}
