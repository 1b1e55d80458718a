#include "interpose/probe/packages.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "interpose/base/files.h"
#include "interpose/base/lookups.h"
#include "interpose/base/options.h"
#include "interpose/base/thread.h"
#include "lib/analysis/sites/frame_names.h"
#include "lib/analysis/sites/frames.h"
#include "lib/base/macros.h"
#include "lib/base/text.h"
#include "lib/snapshot/installed.h"

/* A script may lie beside a million files of data. */
#define MOST_ENTRIES 4096
#define MOST_PATHS 256

/* People run the examples in these projects' checkouts, and do not mean to edit the library. */
#define LIBRARIES \
    "accelerate deepspeed diffusers lightning peft pytorch_lightning timm transformers trl vllm"

struct paths {
    const char *items[MOST_PATHS];
    atomic_size_t count; /* so that one thread can add while another reads */
};

static CMT_PROCESS_LOCAL struct {
    size_t frame_count, stack_count; /* that have been looked at */
    char script[PATH_MAX];           /* set before the first look-up */

    /* Only look-ups change the rest. */
    struct cmt_arena arena;
    struct paths examined;
    struct paths installs; /* the site-packages that have been read */
    struct paths projects; /* that are installed in editable mode */
    struct paths found;
} seen;

/* The Python files of some new frames. Their names are the stack tables', which last for ever. */
struct package_lookup {
    struct cmt_task task;
    const char *python_version;
    size_t count;
    struct python_file {
        const char *path;
        bool is_users;
    } files[];
};

/* Returns the copy that was added; NULL if it was there already, or there is no room. */
static const char *add_new(struct paths *paths, const char *path, size_t length)
{
    for (size_t i = 0; i < paths->count; i++)
        if (strncmp(paths->items[i], path, length) == 0 && !paths->items[i][length])
            return NULL;
    if (paths->count == MOST_PATHS)
        return NULL;
    paths->items[paths->count] = cmt_arena_printf(&seen.arena, "%.*s", (int)length, path);
    return seen.arena.failed ? NULL : paths->items[paths->count++];
}

typedef bool record_visitor(const char *record, const char *context);

/* Calls `visit` with the path of each NAME-VERSION.dist-info in a folder, until it returns true. */
static bool visit_records(const char *folder, record_visitor *visit, const char *context)
{
    DIR *directory = cmt_files_open_directory(folder);
    const struct dirent *entry;
    char record[PATH_MAX];
    bool is_done = false;

    for (int left = MOST_ENTRIES; directory && !is_done && left-- && (entry = readdir(directory));)
        is_done = cmt_text_ends_with(entry->d_name, ".dist-info") &&
                  snprintf(record, sizeof(record), "%s/%s", folder, entry->d_name) > 0 &&
                  visit(record, context);
    if (directory)
        closedir(directory);
    return is_done;
}

static bool read_part(const char *record, const char *name, char *text, size_t size)
{
    char path[PATH_MAX];

    return snprintf(path, sizeof(path), "%s/%s", record, name) < (int)sizeof(path) &&
           cmt_files_read(path, text, size) > 0;
}

/* Either list has a line that starts with the name. Only the start of the long one is read. */
static bool owns(const char *record, const char *package)
{
    static const char *const lists[] = {"top_level.txt", "RECORD"};
    size_t length = strcspn(package, ".");
    char text[4 * PATH_MAX];

    for (size_t i = 0; i < CMT_COUNT(lists); i++)
        for (char *rest = read_part(record, lists[i], text, sizeof(text)) ? text : NULL, *line;
             (line = strsep(&rest, "\r\n"));)
            if (strcspn(line, "/.") == length && strncmp(line, package, length) == 0)
                return true;
    return false;
}

/* The record of an editable package has {"dir_info": {"editable": true}, "url": "file:///..."}. */
static bool note_project(const char *record, const char *unused)
{
    char text[PATH_MAX], *from, *to, *path;

    (void)unused;
    if (!read_part(record, "direct_url.json", text, sizeof(text)) ||
        !(strstr(text, "\"editable\": true") || strstr(text, "\"editable\":true")) ||
        !(path = strstr(text, "\"file://")))
        return false;
    for (from = to = path += strlen("\"file://"); *from && *from != '"'; to++) {
        bool is_escape = from[0] == '%' && from[1] && from[2];

        *to = is_escape ? (char)strtol((char[]){from[1], from[2], 0}, NULL, 16) : *from;
        from += is_escape ? 3 : 1;
    }
    add_new(&seen.projects, path, (size_t)(to - path));
    return false;
}

static void read_install(const char *folder, size_t length)
{
    const char *added = add_new(&seen.installs, folder, length);

    if (added)
        visit_records(added, note_project, NULL);
}

/* A stack need not pass through site-packages, so look beside PREFIX/bin/python too. */
static void read_own_install(const char *version)
{
    const char *program = (const char *)getauxval(AT_EXECFN), *minor = strchr(version, '.');
    char folder[PATH_MAX];

    if (program && minor &&
        snprintf(folder, sizeof(folder), "%s/%.*s../lib/python3.%.*s/site-packages",
                 program[0] == '/' ? "" : cmt_options_starting_directory(),
                 (int)(cmt_text_basename(program) - program), program,
                 (int)strspn(minor + 1, "0123456789"), minor + 1) < (int)sizeof(folder))
        read_install(folder, strlen(folder));
}

/* Cuts a file's path down to that of its outermost package, if it is in one. */
static void cut_to_package(char *path)
{
    char marker[PATH_MAX];

    for (char *slash; (slash = strrchr(path, '/')) > path; *slash = '\0') {
        snprintf(marker, sizeof(marker), "%.*s/__init__.py", (int)(slash - path), path);
        if (access(marker, F_OK) != 0)
            return;
    }
}

/* The project that holds the script is the user's own, even if it is installed. */
static bool is_others_project(const char *package)
{
    for (size_t i = 0; i < seen.projects.count; i++)
        if (cmt_text_is_within(package, seen.projects.items[i]))
            return cmt_names_equal_any(cmt_text_basename(package), LIBRARIES) ||
                   !cmt_text_is_within(seen.script, seen.projects.items[i]);
    return false;
}

static void examine(const char *file)
{
    char package[PATH_MAX], folder[PATH_MAX];

    snprintf(package, sizeof(package), "%s", file);
    cut_to_package(package);

    const char *name = cmt_text_basename(package);

    if (!add_new(&seen.examined, package, strlen(package)))
        return;
    snprintf(folder, sizeof(folder), "%.*s", (int)(name - package), package);
    if (is_others_project(package) || visit_records(folder, owns, name))
        add_new(&seen.found, package, strlen(package));
}

static bool is_users_file(const struct cmt_snapshot *snapshot, uint32_t index)
{
    const struct cmt_frame *frame = &snapshot->frames[index];

    return frame->language == CMT_LANGUAGE_PYTHON && frame->file &&
           cmt_frame_classify(snapshot, index).role == CMT_ROLE_USER;
}

/* A stack's callers are stored before it, so this finds the outermost file of the first one. */
static bool find_script(const struct cmt_snapshot *snapshot)
{
    while (!*seen.script && seen.stack_count + 1 < snapshot->stack_count) {
        uint32_t frame = snapshot->stacks[++seen.stack_count].frame;
        const char *file = snapshot->frames[frame].file;

        if (is_users_file(snapshot, frame))
            snprintf(seen.script, sizeof(seen.script), "%s%s%s",
                     file[0] == '/' ? "" : cmt_options_starting_directory(),
                     file[0] == '/' ? "" : "/", file);
    }
    return *seen.script;
}

static void look(struct cmt_task *task)
{
    const struct package_lookup *lookup = (struct package_lookup *)task;
    const struct python_file *end = lookup->files + lookup->count;
    const char *part;

    read_own_install(lookup->python_version);
    for (const struct python_file *file = lookup->files; file < end; file++)
        if ((part = cmt_names_installed_part(file->path)))
            read_install(file->path, (size_t)(part - file->path));
    for (const struct python_file *file = lookup->files;
         file < end && seen.examined.count < MOST_PATHS; file++)
        if (file->is_users && file->path[0] == '/')
            examine(file->path);
}

/* If the disk is slow, a later snapshot has the answer. */
static void look_up_new_frames(const struct cmt_snapshot *snapshot)
{
    struct package_lookup *lookup = malloc(
        sizeof(*lookup) + (snapshot->frame_count - seen.frame_count) * sizeof(*lookup->files));
    const char *previous = NULL;

    if (!lookup)
        return;
    *lookup = (struct package_lookup){
        {.run = look, .release = free}, snapshot->process.python_version, 0};
    for (size_t i = seen.frame_count; i < snapshot->frame_count; i++) {
        const struct cmt_frame *frame = &snapshot->frames[i];

        if (frame->language == CMT_LANGUAGE_PYTHON && frame->file && frame->file != previous)
            lookup->files[lookup->count++] =
                (struct python_file){previous = frame->file, is_users_file(snapshot, (uint32_t)i)};
    }
    if (cmt_lookups_await(&lookup->task))
        seen.frame_count = snapshot->frame_count;
    cmt_task_drop(&lookup->task);
}

void cmt_packages_describe(struct cmt_snapshot *snapshot)
{
    cmt_snapshot_add_packages(snapshot, cmt_options()->packages, cmt_options_starting_directory(),
                              cmt_options()->home);
    if (snapshot->process.python_version[0] && seen.frame_count < snapshot->frame_count &&
        find_script(snapshot))
        look_up_new_frames(snapshot);
    for (size_t i = 0; i < seen.found.count; i++)
        cmt_snapshot_add_package(snapshot, seen.found.items[i]);
}
