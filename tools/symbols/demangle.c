#include "tools/symbols/demangle.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>

#include "lib/base/text.h"

enum {
    LONGEST_SIGNATURE = 16384,
    LONGEST_TIME_US = 50000,
};

/*
 * The demangler behind __cxa_demangle, in the form that allocates nothing and hands over its output
 * in pieces. A short name can expand to gigabytes, and only this form can be stopped.
 */
int cxx_demangle(const char *name, void (*take)(const char *, size_t, void *),
                 void *context) __asm__("__gcclibcxx_demangle_callback");

struct signature {
    char text[LONGEST_SIGNATURE];
    size_t length;
};

/* The demangler holds no memory and no lock, so it can be left at any moment. */
static jmp_buf beyond_reason;

static void take_piece(const char *piece, size_t length, void *context)
{
    struct signature *signature = context;

    if (length >= sizeof(signature->text) - signature->length)
        longjmp(beyond_reason, 1);
    memcpy(signature->text + signature->length, piece, length);
    signature->length += length;
    signature->text[signature->length] = '\0';
}

static void give_up(int signal_number)
{
    (void)signal_number;
    longjmp(beyond_reason, 1);
}

/* The search for a parameter pack writes nothing, and can take exponential time. */
static bool has_pack(const char *name)
{
    return strstr(name, "Dp") || strstr(name, "sp") || strstr(name, "sZ") || strstr(name, "sP");
}

/* In the process's own CPU time, so a busy machine changes nothing. 0 lifts the limit. */
static void limit_time(suseconds_t time_us)
{
    if (time_us)
        sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = give_up, .sa_flags = SA_NODEFER},
                  NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = time_us}, NULL);
}

static bool expand(const char *name, struct signature *signature)
{
    if (!name || !cmt_text_starts_with(name, "_Z"))
        return false;
    signature->length = 0;
    if (setjmp(beyond_reason)) {
        limit_time(0);
        return false;
    }

    bool is_timed = has_pack(name);

    if (is_timed)
        limit_time(LONGEST_TIME_US);

    int result = cxx_demangle(name, take_piece, signature);

    if (is_timed)
        limit_time(0);
    return result == 0 && signature->length;
}

const char *cmt_demangle(struct cmt_arena *arena, const char *name)
{
    struct signature signature;

    return expand(name, &signature) ? cmt_arena_string(arena, signature.text) : name;
}

/* The length of the name at `text` if it is an operator's, whose brackets open nothing. */
static size_t operator_length(const char *text)
{
    size_t length = strlen("operator");

    if (!cmt_text_starts_with(text, "operator"))
        return 0;
    if (cmt_text_starts_with(text + length, "()") || cmt_text_starts_with(text + length, "[]"))
        return length + 2;
    if (text[length] == ' ')
        return length + 1;
    return length + strspn(text + length, "<>=-+*/%^&|~!,");
}

/* Works in place, since the result is never the longer. */
static void abbreviate(char *text)
{
    static const char anonymous[] = "(anonymous namespace)::";
    char *end = text;
    size_t depth = 0;
    bool past_name = false;

    for (const char *next = text; *next;) {
        size_t length = operator_length(next);

        if (length) {
            if (!depth)
                end = (char *)memmove(end, next, length) + length;
            next += length;
        } else if (cmt_text_starts_with(next, anonymous)) {
            next += strlen(anonymous);
        } else if (strchr("<([", *next)) {
            past_name |= !depth && *next == '(' && end > text && end[-1] != ' ';
            depth++;
            next++;
        } else if (depth) {
            depth -= strchr(">)]", *next++) != NULL;
        } else if (*next == ' ') {
            /* Before the name this ends a return type; after it come qualifiers. */
            if (past_name)
                next += strcspn(next, ":[");
            else if (*++next != '<')
                end = text;
        } else {
            *end++ = *next++;
        }
    }
    *end = '\0';
}

const char *cmt_demangle_brief(struct cmt_arena *arena, const char *name)
{
    struct signature signature;

    if (!expand(name, &signature))
        return name;
    abbreviate(signature.text);
    return signature.text[0] ? cmt_arena_string(arena, signature.text) : name;
}
