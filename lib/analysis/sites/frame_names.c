#include "lib/analysis/sites/frame_names.h"

#include <ctype.h>
#include <string.h>

#include "lib/base/macros.h"
#include "lib/base/text.h"

#define ANONYMOUS "(anonymous namespace)::"

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static void append(struct cmt_plain_name *name, const char *text, size_t length)
{
    size_t used = strlen(name->text);

    length = CMT_MIN(length, sizeof(name->text) - 1 - used);
    memcpy(name->text + used, text, length);
    name->text[used + length] = '\0';
}

/* Reads one <length><identifier> of the Itanium ABI. Returns what follows, or NULL. */
static const char *read_identifier(const char *text, struct cmt_plain_name *name)
{
    size_t length = 0;

    if (!is_digit(*text))
        return NULL;
    for (; is_digit(*text) && length < 10000; text++)
        length = length * 10 + (size_t)(*text - '0');
    if (!length || strnlen(text, length) < length)
        return NULL;
    if (!cmt_text_starts_with(text, "_GLOBAL__N")) {
        if (name->text[0])
            append(name, "::", 2);
        append(name, text, length);
    }
    return text + length;
}

static void read_mangled(const char *text, struct cmt_plain_name *name)
{
    bool nested;

    /* What is local to a function, such as a lambda, goes by that function's name. */
    text += strspn(text, "ZL");
    nested = *text == 'N';
    text += strspn(text, "NKVRO");
    if (text[0] == 'S' && text[1] >= 'a' && text[1] <= 'z') {
        append(name, "std", 3);
        text += 2;
    }
    do
        text = read_identifier(text + (*text == 'L'), name);
    while (text && nested);
}

static void read_demangled(const char *text, struct cmt_plain_name *name)
{
    while (*text && *text != '<') {
        size_t length = strcspn(text, "(< ");

        append(name, text, length);
        text += length;
        if (cmt_text_starts_with(text, ANONYMOUS)) {
            text += strlen(ANONYMOUS);
        } else if (*text == ' ' && !cmt_text_ends_with(name->text, "operator")) {
            name->text[0] = '\0'; /* that was the return type */
            text++;
        } else {
            break;
        }
    }
}

struct cmt_plain_name cmt_names_plain(const char *symbol)
{
    struct cmt_plain_name name;

    name.text[0] = '\0';
    if (!symbol)
        return name;
    if (cmt_text_starts_with(symbol, "_Z"))
        read_mangled(symbol + 2, &name);
    else
        read_demangled(symbol, &name);
    if (!name.text[0])
        append(&name, symbol, strlen(symbol));
    return name;
}

enum match {
    PREFIX,
    ANYWHERE,
    WHOLE,
    WORD,
};

/* Words part at all that is no letter, and before the capitals of `modelEma` and `EMAModel`. */
static bool is_word_edge(const unsigned char *text, size_t at)
{
    return !at || !isalpha(text[at - 1]) || !isalpha(text[at]) ||
           (isupper(text[at]) && (islower(text[at - 1]) || islower(text[at + 1])));
}

static bool has_word(const char *text, const char *word, size_t length)
{
    const unsigned char *letters = (const unsigned char *)text;

    for (size_t at = 0; text[at]; at++) {
        size_t end = at + length;

        if (!is_word_edge(letters, at) || strncasecmp(text + at, word, length) != 0)
            continue;

        bool is_plural = tolower(letters[end]) == 's' && is_word_edge(letters, end + 1);

        if (is_word_edge(letters, end) || is_plural)
            return true;
    }
    return false;
}

static bool matches(const char *text, size_t text_length, const char *word, size_t length,
                    enum match match)
{
    if (match == WORD)
        return has_word(text, word, length);
    if (match == ANYWHERE)
        return memmem(text, text_length, word, length) != NULL;
    return (match == WHOLE ? text_length == length : text_length >= length) &&
           !memcmp(text, word, length);
}

static bool matches_any(const char *text, const char *words, enum match match)
{
    size_t text_length = strlen(text);

    while (words && *words) {
        const char *end = strchrnul(words, ' ');

        if (matches(text, text_length, words, (size_t)(end - words), match))
            return true;
        words = end + (*end == ' ');
    }
    return false;
}

bool cmt_names_start_with_any(const char *text, const char *words)
{
    return matches_any(text, words, PREFIX);
}

bool cmt_names_contain_any(const char *text, const char *words)
{
    return matches_any(text, words, ANYWHERE);
}

bool cmt_names_equal_any(const char *text, const char *words)
{
    return matches_any(text, words, WHOLE);
}

bool cmt_names_mention_any(const char *text, const char *words)
{
    return matches_any(text, words, WORD);
}

const char *cmt_names_installed_part(const char *path)
{
    const char *part = NULL;

    for (const char *at = path; (at = strstr(at, "-packages/")); at++)
        if (at - path >= 4 && (!memcmp(at - 4, "site", 4) || !memcmp(at - 4, "dist", 4)))
            part = at + strlen("-packages/");
    return part;
}

const char *cmt_names_module(const struct cmt_snapshot *snapshot, const struct cmt_frame *frame)
{
    return frame->module == CMT_NONE ? "" : snapshot->modules[frame->module].path;
}
