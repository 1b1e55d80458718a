#include "tools/leaks/suppressions.h"

#include <errno.h>
#include <fnmatch.h>
#include <iconv.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/analysis/sites/frames.h"
#include "lib/base/macros.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "tools/io/diagnostic.h"

#define MOST_FILE_BYTES CMT_MIB

/* What editors and web pages put in a text unseen, or in place of a space or a quote. */
static const struct {
    const char *text;
    char stands_for;
} look_alikes[] = {
    {"\ufeff", ' '}, {"\u00a0", ' '}, {"\u200b", ' '}, {"\u202f", ' '}, {"\u3000", ' '},
    {"\u201c", '"'}, {"\u201d", '"'}, {"\u2018", '"'}, {"\u2019", '"'}, {"\uff1a", ':'},
    {"\t", ' '},     {"\x1a", ' '},   {"'", '"'},      {"`", '"'},      {"\\", '/'},
};

/* The first group is the name, and the second the line, if any. The first form that fits wins. */
static const char *const forms[] = {
    "^File +\"([^\"]+)\", *line +([0-9]+)(, in .*)?$",                    /* from a traceback */
    "^([^:]*[^: ]) *: *([0-9]+)( +\\(.*| +via .*| +gains .*| +[^ :]+)?$", /* from our own output */
    "^([^ ]+) \\([^ ]+\\+0x[0-9a-f]+\\)()( +gains .*)?$",
    "^(([^:,; ]|::)+)$",
    "^([^:,;]*/[^:,;]*)()$", /* only a path may have spaces */
};

/* Windows saves text as UTF-16, with a mark in front or without. */
static const char *encoding_of(const uint8_t *bytes, size_t size)
{
    if (size < 2)
        return NULL;
    if ((bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] && !bytes[1]))
        return "UTF-16LE";
    return (bytes[0] == 0xfe && bytes[1] == 0xff) || (!bytes[0] && bytes[1]) ? "UTF-16BE" : NULL;
}

/* NULL if it is not text. */
static char *to_text(const uint8_t *bytes, size_t size, struct cmt_arena *arena)
{
    const char *encoding = encoding_of(bytes, size);
    size_t room = 2 * size;
    char *text = cmt_arena_array(arena, room + 1, 1), *end = text, *from = (char *)bytes;

    if (encoding) {
        iconv_t converter = iconv_open("UTF-8", encoding);

        if ((intptr_t)converter == -1)
            return NULL;
        iconv(converter, &from, &size, &end, &room);
        iconv_close(converter);
        if (size)
            return NULL;
    } else if (size) {
        end = mempcpy(text, bytes, size);
    }
    return text + strlen(text) == end ? text : NULL;
}

static void replace_look_alikes(char *line)
{
    char *to = line;

    for (const char *from = line; *from; to++) {
        size_t i = 0;

        while (i < CMT_COUNT(look_alikes) && !cmt_text_starts_with(from, look_alikes[i].text))
            i++;
        if (i == CMT_COUNT(look_alikes)) {
            *to = *from++;
        } else {
            from += strlen(look_alikes[i].text);
            *to = look_alikes[i].stands_for;
        }
    }
    *to = '\0';
}

/* Without its comment, its quotes, and LeakSanitizer's "leak:". */
static char *pattern_of(char *line)
{
    replace_look_alikes(line);
    line += strspn(line, " ");

    char *comment = line[0] == '#' ? line : strstr(line, " #");

    if (comment)
        *comment = '\0';
    if (cmt_text_starts_with(line, "- "))
        line += 2;
    if (!strncasecmp(line, "leak:", 5) && line[5] != ':')
        line += 5;
    line += strspn(line, " \"");

    size_t length = strlen(line);

    while (length && strchr(" \",;", line[length - 1]))
        length--;
    line[length] = '\0';
    return line;
}

static bool read_pattern(const char *pattern, const regex_t *expressions, struct cmt_arena *arena,
                         struct cmt_suppression *suppression)
{
    for (size_t i = 0; i < CMT_COUNT(forms); i++) {
        regmatch_t groups[3];

        if (regexec(&expressions[i], pattern, CMT_COUNT(groups), groups, 0) != 0)
            continue;

        bool has_line = groups[2].rm_so >= groups[1].rm_eo && groups[2].rm_eo > groups[2].rm_so;
        unsigned long long line = has_line ? strtoull(pattern + groups[2].rm_so, NULL, 10) : 0;
        const char *name = cmt_arena_printf(arena, "%.*s", (int)(groups[1].rm_eo - groups[1].rm_so),
                                            pattern + groups[1].rm_so);

        suppression->name = cmt_text_starts_with(name, "./") ? name + 2 : name;
        suppression->line = (uint32_t)line;
        return !has_line || (line && line <= UINT32_MAX);
    }
    return false;
}

static int read_lines(const char *path, char *text, const regex_t *expressions,
                      struct cmt_arena *arena, struct cmt_suppressions *list)
{
    for (size_t number = 1; *text; number++) {
        char *line = text, *end = text + strcspn(text, "\r\n");

        text = end + (end[0] == '\r' && end[1] == '\n') + (end[0] != '\0');
        *end = '\0';

        struct cmt_suppression suppression = {.text = pattern_of(line)};

        if (!suppression.text[0])
            continue;
        if (!read_pattern(suppression.text, expressions, arena, &suppression))
            return cmt_complain(
                "%s:%zu: cannot read \"%.200s\": write one FILE:LINE, FILE, FUNCTION "
                "or LIBRARY on a line, and start a comment with #",
                path, number, suppression.text);
        suppression.place = cmt_arena_printf(arena, "%s:%zu", path, number);
        CMT_ARENA_PUSH(arena, list->items, list->count, suppression);
    }
    return CMT_EXIT_OK;
}

static int parse(const char *path, const uint8_t *bytes, size_t size, struct cmt_arena *arena,
                 struct cmt_suppressions *list)
{
    char *text = to_text(bytes, size, arena);
    regex_t expressions[CMT_COUNT(forms)];

    if (!text)
        return cmt_complain("%s: not a text file; a suppression file lists sites", path);
    for (size_t i = 0; i < CMT_COUNT(forms); i++)
        regcomp(&expressions[i], forms[i], REG_EXTENDED | REG_ICASE);

    int status = read_lines(path, text, expressions, arena, list);

    for (size_t i = 0; i < CMT_COUNT(forms); i++)
        regfree(&expressions[i]);
    return status;
}

int cmt_suppressions_read(const char *path, struct cmt_arena *arena, struct cmt_suppressions *list)
{
    uint8_t *bytes = cmt_arena_array(arena, MOST_FILE_BYTES + 1, 1);
    FILE *file = fopen(path, "rbe");
    size_t size = file ? fread(bytes, 1, MOST_FILE_BYTES + 1, file) : 0;
    int code = file && !ferror(file) ? 0 : errno;

    if (file)
        fclose(file);
    if (code)
        return cmt_complain("%s: cannot read the suppressions: %s", path, strerror(code));
    if (size > MOST_FILE_BYTES)
        return cmt_complain("%s: over %s, which is too long for a suppression file", path,
                            cmt_size(MOST_FILE_BYTES).text);
    return parse(path, bytes, size, arena, list);
}

static bool fits(const char *glob, const char *text)
{
    return !strcmp(glob, text) || !fnmatch(glob, text, 0);
}

/* By its last few parts, or by a directory that it is in. */
static bool names_path(const char *glob, const char *path)
{
    if (cmt_text_ends_with(glob, "/")) {
        for (const char *at = path; (at = strstr(at, glob)); at++)
            if (at == path || at[-1] == '/')
                return true;
    }
    for (const char *part = path; !fits(glob, part); part++)
        if (!(part = strchr(part, '/')))
            return false;
    return true;
}

/* "libnccl.so" and "libnccl" name libnccl.so.2. */
static bool names_module(const char *glob, const char *path)
{
    const char *name = cmt_text_basename(path);

    return names_path(glob, path) ||
           (cmt_text_starts_with(name, glob) && name[strlen(glob)] == '.');
}

/* With its class or namespace, or without. */
static bool names_function(const char *glob, const char *function)
{
    for (const char *part = function; !fits(glob, part); part++)
        if (!(part = strpbrk(part, ".:")))
            return false;
    return true;
}

static bool names_frame(const struct cmt_suppression *suppression,
                        const struct cmt_snapshot *snapshot, const struct cmt_frame *frame,
                        const char *function)
{
    if (frame->file && names_path(suppression->name, frame->file))
        return !suppression->line || suppression->line == frame->line;
    if (suppression->line)
        return false;
    return (function && names_function(suppression->name, function)) ||
           (frame->module != CMT_NONE &&
            names_module(suppression->name, snapshot->modules[frame->module].path));
}

bool cmt_suppressions_match(struct cmt_suppressions *list, const struct cmt_snapshot *snapshot,
                            uint32_t stack, struct cmt_arena *arena)
{
    bool matched = false;

    for (; stack && list->count; stack = snapshot->stacks[stack].caller) {
        const struct cmt_frame *frame = &snapshot->frames[snapshot->stacks[stack].frame];
        const char *function = frame->function && frame->language == CMT_LANGUAGE_NATIVE
                                   ? cmt_frame_plain_name(frame->function, arena)
                                   : frame->function;

        for (size_t i = 0; i < list->count; i++)
            if (names_frame(&list->items[i], snapshot, frame, function))
                list->items[i].used = matched = true;
    }
    return matched;
}
