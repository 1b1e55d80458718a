#include "tools/symbols/demangle.h"

#include <setjmp.h>
#include <string.h>

#include "lib/base/text.h"

enum {
    LONGEST_SIGNATURE = 16384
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
    jmp_buf too_long;
};

static void take_piece(const char *piece, size_t length, void *context)
{
    struct signature *signature = context;

    if (length >= sizeof(signature->text) - signature->length)
        longjmp(signature->too_long, 1);
    memcpy(signature->text + signature->length, piece, length);
    signature->length += length;
    signature->text[signature->length] = '\0';
}

static bool expand(const char *name, struct signature *signature)
{
    if (!name || !cmt_text_starts_with(name, "_Z"))
        return false;
    signature->length = 0;
    if (setjmp(signature->too_long))
        return false;
    return cxx_demangle(name, take_piece, signature) == 0 && signature->length;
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
