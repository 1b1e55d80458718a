#include "tools/load/catalog.h"

#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/setting.h"
#include "lib/base/text.h"
#include "lib/snapshot/directory.h"
#include "tools/io/clock.h"
#include "tools/io/diagnostic.h"

const char *cmt_catalog_default_directory(struct cmt_arena *arena)
{
    const char *home = getenv("HOME");
    char text[PATH_MAX];

    if (cmt_setting_trim(getenv("CUMEMTRACE_DIR"), text, sizeof(text)) != 0)
        return CMT_DEFAULT_DIRECTORY;
    if (home && cmt_text_starts_with(text, "~/"))
        return cmt_arena_printf(arena, "%s%s", home, text + 1);
    return cmt_arena_string(arena, text);
}

static __attribute__((format(printf, 2, 3))) void add_problem(struct cmt_catalog *catalog,
                                                              const char *format, ...)
{
    CMT_ARENA_PUSH(&catalog->arena, catalog->problems, catalog->problem_count,
                   CMT_ARENA_FORMAT(&catalog->arena, format));
}

/* Such a failure says nothing about the file, so no report may be made without it. */
static void note_shortage(struct cmt_catalog *catalog, int code)
{
    catalog->may_lack_failure |= code == EACCES || code == EIO || code == ESTALE;
    if (code == EMFILE || code == ENFILE || code == ENOMEM)
        catalog->shortage = code;
}

/* Not in the arena, which would keep each outgrown array. */
static void make_room(struct cmt_catalog *catalog)
{
    if (catalog->count < catalog->capacity)
        return;
    catalog->capacity = 2 * catalog->capacity + 1;
    catalog->entries = realloc(catalog->entries, catalog->capacity * sizeof(*catalog->entries));
    catalog->cards = realloc(catalog->cards, catalog->capacity * sizeof(*catalog->cards));
    if (!catalog->entries || !catalog->cards)
        cmt_memory_ran_out();
}

static int add_file(struct cmt_catalog *catalog, const char *path, bool whole,
                    struct cmt_error *error)
{
    struct cmt_snapshot *snapshot = NULL;
    enum cmt_extent extent = whole ? CMT_EXTENT_WHOLE : CMT_EXTENT_SUMMARY;
    int result = cmt_file_read(path, extent, &snapshot, NULL, error);

    note_shortage(catalog, -result);
    if (result)
        return result;

    struct cmt_sighting sighting = cmt_liveness_sight(&catalog->vantage, snapshot);

    make_room(catalog);
    catalog->cards[catalog->count] =
        cmt_runs_card(&sighting, catalog->now_unix_ns, &catalog->arena);
    catalog->entries[catalog->count++] = (struct cmt_catalog_entry){
        .path = cmt_arena_string(&catalog->arena, path), .snapshot = whole ? snapshot : NULL};
    if (!whole)
        cmt_snapshot_free(snapshot);
    cmt_progress("found %zu dumps", catalog->count);
    return 0;
}

/* Skips what a tracer is still writing, and the "._" shadows that macOS puts in archives. */
static bool is_skipped(const char *name)
{
    return cmt_text_ends_with(name, ".tmp") || cmt_text_starts_with(name, "._");
}

static void visit_file(struct cmt_catalog *catalog, const FTSENT *file)
{
    bool named_as_dump = cmt_text_ends_with(file->fts_name, CMT_DUMP_SUFFIX) ||
                         cmt_text_ends_with(file->fts_name, CMT_DUMP_SUFFIX ".gz");
    struct cmt_error error;
    struct stat status;

    if (is_skipped(file->fts_name) || (!named_as_dump && !cmt_file_is_dump(file->fts_path)))
        return;
    if (stat(file->fts_path, &status) == 0 && !S_ISREG(status.st_mode)) {
        add_problem(catalog, "%s: not a regular file", file->fts_path);
        return;
    }

    int result = add_file(catalog, file->fts_path, false, &error);

    if (result == -ENOENT && file->fts_info != FTS_SL)
        catalog->raced = true;
    else if (result)
        add_problem(catalog, "%s", error.message);
    if (result && (result != -ENOENT || file->fts_info == FTS_SL))
        catalog->may_lack_failure |= strstr(file->fts_name, "-failure-") != NULL;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void add_directory(struct cmt_catalog *catalog, const char *path)
{
    char *roots[] = {(char *)path, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);

    for (const FTSENT *file; errno = 0, (file = fts_read(walk));)
        if (file->fts_info == FTS_DNR || file->fts_info == FTS_ERR) {
            note_shortage(catalog, file->fts_errno);
            add_problem(catalog, "%s: cannot read it: %s", file->fts_path,
                        strerror(file->fts_errno));
        } else if (file->fts_info != FTS_D && file->fts_info != FTS_DP &&
                   file->fts_info != FTS_DC) {
            visit_file(catalog, file);
        }
    note_shortage(catalog, errno);
    if (errno)
        add_problem(catalog, "%s: cannot read all of it: %s", path, strerror(errno));
    fts_close(walk);
}

static void add_path(struct cmt_catalog *catalog, const char *path, bool alone)
{
    struct cmt_error error;
    struct stat status = {0};

    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        add_directory(catalog, path);
        return;
    }

    /* A pipe can be read only once. */
    bool whole = alone || !S_ISREG(status.st_mode);

    if (add_file(catalog, path, whole, &error) != 0) {
        add_problem(catalog, "%s", error.message);
        catalog->lacks_named_path = true;
    }
}

void cmt_catalog_read(char *const *paths, size_t path_count, struct cmt_catalog *catalog)
{
    /* Taken first, so that a slow read cannot make a checkpoint look overdue. */
    *catalog = (struct cmt_catalog){.now_unix_ns = cmt_clock_read_ns(CLOCK_REALTIME),
                                    .vantage = cmt_liveness_vantage()};
    if (!path_count)
        add_path(catalog, cmt_catalog_default_directory(&catalog->arena), true);
    for (size_t i = 0; i < path_count; i++)
        add_path(catalog, paths[i], path_count == 1);
    cmt_progress_end();
    cmt_catalog_split(catalog);
}

bool cmt_catalog_open(struct cmt_catalog *catalog, size_t entry, enum cmt_extent extent,
                      struct cmt_snapshot **snapshot, struct cmt_snapshot **summary)
{
    struct cmt_error error;
    int result = cmt_file_read(catalog->entries[entry].path, extent, snapshot, summary, &error);

    if (!result)
        return true;
    note_shortage(catalog, -result);
    catalog->may_lack_failure |= catalog->cards[entry].failure_number != 0;
    catalog->entries[entry].damaged = true;
    catalog->raced |= result == -ENOENT;
    add_problem(catalog, "%s", error.message);
    return false;
}

void cmt_catalog_split(struct cmt_catalog *catalog)
{
    size_t kept = 0;

    for (size_t i = 0; i < catalog->count; i++) {
        if (catalog->entries[i].damaged) {
            cmt_snapshot_free(catalog->entries[i].snapshot);
            continue;
        }
        catalog->cards[kept] = catalog->cards[i];
        catalog->entries[kept++] = catalog->entries[i];
    }
    catalog->count = kept;
    catalog->run_count = 0;
    if (kept)
        cmt_runs_split(catalog->cards, kept, catalog->now_unix_ns, &catalog->arena, &catalog->runs,
                       &catalog->run_count);
}

void cmt_catalog_release(struct cmt_catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++)
        cmt_snapshot_free(catalog->entries[i].snapshot);
    free(catalog->entries);
    free(catalog->cards);
    cmt_arena_release(&catalog->arena);
    *catalog = (struct cmt_catalog){0};
}
