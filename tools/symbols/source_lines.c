#include "tools/symbols/source_lines.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <uthash.h>

#include "lib/analysis/sites/frames.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/snapshot/installed.h"
#include "tools/io/diagnostic.h"
#include "tools/symbols/binary.h"

enum {
    MOST_NOTES = 6
};

struct answer {
    uint64_t offset;
    struct cmt_places places;
    UT_hash_handle hh;
};

struct module {
    const char *key;           /* its build ID, or else its path */
    struct cmt_binary *binary; /* NULL if it was not found */
    struct answer *answers;
    UT_hash_handle hh;
};

struct cmt_source_lines {
    struct cmt_symbol_options options;
    struct cmt_arena *arena;
    struct module *modules;
    const char *notes[MOST_NOTES];
    size_t note_count;
};

static __attribute__((format(printf, 2, 3))) void add_note(struct cmt_source_lines *symbols,
                                                           const char *format, ...)
{
    if (symbols->note_count < MOST_NOTES)
        symbols->notes[symbols->note_count++] = CMT_ARENA_FORMAT(symbols->arena, format);
}

struct cmt_source_lines *cmt_source_lines_open(const struct cmt_symbol_options *options,
                                               struct cmt_arena *arena)
{
    struct cmt_source_lines *symbols = CMT_ARENA_NEW(arena, struct cmt_source_lines, 1);
    const char *obstacle = options->debuginfod ? cmt_debuginfod_obstacle() : NULL;

    *symbols = (struct cmt_source_lines){.options = *options, .arena = arena};
    if (obstacle)
        add_note(symbols, "--debuginfod fetched nothing: %s", obstacle);
    return symbols;
}

/* Whose module it is, whatever templates or runtime were linked into it. */
static enum cmt_role module_role(const struct cmt_snapshot *snapshot, uint32_t module)
{
    struct cmt_frame nameless = {.language = CMT_LANGUAGE_NATIVE, .module = module};
    struct cmt_snapshot probe = {.modules = snapshot->modules, .frames = &nameless};

    return cmt_frame_classify(&probe, 0).role;
}

/* With no build ID, only a file that was there before the process started is surely the same. */
static bool is_unchanged(const struct cmt_process *process, const char *path)
{
    char host[HOST_NAME_MAX + 1] = "";
    struct stat status;

    /* Both times are of the kernel's last tick, give or take rounding, and may be of the same. */
    uint64_t start_ns = process->started_unix_ns + CMT_MILLISECOND_NS / 2;

    gethostname(host, sizeof(host) - 1);
    return strcmp(host, process->host) == 0 && stat(path, &status) == 0 &&
           (uint64_t)status.st_ctim.tv_sec * CMT_SECOND_NS + (uint64_t)status.st_ctim.tv_nsec <
               start_ns;
}

static struct cmt_binary *open_binary(struct cmt_source_lines *symbols,
                                      const struct cmt_snapshot *snapshot, uint32_t index)
{
    const struct cmt_module *module = &snapshot->modules[index];
    struct cmt_search search = {&symbols->options, symbols->arena, module->path, module->build_id,
                                .found = ""};
    bool can_tell = module->build_id[0] || is_unchanged(&snapshot->process, module->path);
    struct cmt_binary *binary = can_tell ? cmt_binary_open(&search) : NULL;

    if (binary || module_role(snapshot, index) != CMT_ROLE_USER)
        return binary;
    if (!module->build_id[0])
        add_note(symbols,
                 "no source lines for %s: it has no build ID, and may have changed; link it with "
                 "-Wl,--build-id",
                 module->path);
    else
        add_note(symbols,
                 "no source lines for %s: %s; --binaries DIR says where the one that ran is",
                 module->path,
                 search.saw_other_build ? "the file here has another build ID"
                                        : "it is not on this machine");
    return NULL;
}

static struct module *find_module(struct cmt_source_lines *symbols,
                                  const struct cmt_snapshot *snapshot, uint32_t index)
{
    const struct cmt_module *loaded = &snapshot->modules[index];
    const char *key = loaded->build_id[0] ? loaded->build_id : loaded->path;
    struct module *module;

    HASH_FIND_STR(symbols->modules, key, module);
    if (module)
        return module;
    module = CMT_ARENA_NEW(symbols->arena, struct module, 1);
    module->key = cmt_arena_string(symbols->arena, key);
    HASH_ADD_KEYPTR(hh, symbols->modules, module->key, strlen(module->key), module);
    cmt_progress("reading source lines from %s", cmt_text_basename(loaded->path));
    module->binary = open_binary(symbols, snapshot, index);
    return module;
}

static struct cmt_places look_up(struct cmt_source_lines *symbols, struct module *module,
                                 uint64_t offset)
{
    struct cmt_place places[CMT_MAX_INLINED];
    struct answer *answer;

    HASH_FIND(hh, module->answers, &offset, sizeof(offset), answer);
    if (answer)
        return answer->places;

    size_t count = cmt_binary_places(module->binary, offset, places);
    const struct cmt_place *kept = cmt_arena_copy(symbols->arena, places, count * sizeof(*places));

    answer = CMT_ARENA_NEW(symbols->arena, struct answer, 1);
    *answer = (struct answer){.offset = offset, .places = {kept, count}};
    HASH_ADD(hh, module->answers, offset, sizeof(offset), answer);
    return answer->places;
}

static bool is_in_module(const struct cmt_frame *frame)
{
    return frame->language == CMT_LANGUAGE_NATIVE && frame->module != CMT_NONE;
}

struct choice {
    bool made;
    struct module *module; /* NULL if it is not to be read, or cannot be */
};

/* A framework's binaries are huge, and their frames are folded anyway. */
static struct module *choose(struct cmt_source_lines *symbols, const struct cmt_snapshot *snapshot,
                             uint32_t index, struct choice *choice)
{
    if (!choice->made && (symbols->options.scope == CMT_SYMBOLS_ALL ||
                          module_role(snapshot, index) <= CMT_ROLE_PACKAGE))
        choice->module = find_module(symbols, snapshot, index);
    choice->made = true;
    return choice->module && choice->module->binary ? choice->module : NULL;
}

static void resolve(struct cmt_source_lines *symbols, struct cmt_snapshot *snapshot)
{
    CMT_SCRATCH_ARENA(scratch);
    struct choice *choices = CMT_ARENA_NEW(&scratch, struct choice, snapshot->module_count);
    struct cmt_places *places = CMT_ARENA_NEW(&scratch, struct cmt_places, snapshot->frame_count);
    bool found = false;

    for (size_t i = 0; i < snapshot->frame_count; i++) {
        const struct cmt_frame *frame = &snapshot->frames[i];
        struct module *module =
            is_in_module(frame) ? choose(symbols, snapshot, frame->module, &choices[frame->module])
                                : NULL;

        if (!module)
            continue;
        cmt_progress("reading source lines: frame %zu of %zu", i + 1, snapshot->frame_count);
        places[i] = look_up(symbols, module, frame->offset);
        found = true;
    }
    if (found)
        cmt_inlined_expand(snapshot, places);
}

void cmt_source_lines_resolve(struct cmt_source_lines *symbols, struct cmt_snapshot *snapshot)
{
    if (symbols->options.scope != CMT_SYMBOLS_NONE)
        resolve(symbols, snapshot);
    if (symbols->options.packages) {
        const char *home = getenv("HOME") ?: "";
        char current[PATH_MAX];

        /* A relative path may be meant from where the job ran, or from here. */
        cmt_snapshot_add_packages(snapshot, symbols->options.packages, snapshot->process.directory,
                                  home);
        if (getcwd(current, sizeof(current)))
            cmt_snapshot_add_packages(snapshot, symbols->options.packages, current, home);
    }
}

const char *cmt_source_lines_note(const struct cmt_source_lines *symbols, size_t index)
{
    return index < symbols->note_count ? symbols->notes[index] : NULL;
}

void cmt_source_lines_close(struct cmt_source_lines *symbols)
{
    for (struct module *module = symbols->modules; module; module = module->hh.next) {
        HASH_CLEAR(hh, module->answers);
        cmt_binary_close(module->binary);
    }
    HASH_CLEAR(hh, symbols->modules);
}
