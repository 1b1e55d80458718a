/*
 * Every dump under some paths, as cards, split into runs. This is enough to tell who is there
 * and what became of them; tools/load/report.h reads one run in full. Nothing here prints.
 */
#ifndef CMT_LOAD_CATALOG_H
#define CMT_LOAD_CATALOG_H

#include "lib/analysis/job/job.h"
#include "lib/base/error.h"
#include "tools/load/file.h"
#include "tools/load/liveness.h"

struct cmt_catalog_entry {
    const char *path;
    struct cmt_snapshot *snapshot;     /* owned by the catalog; NULL until it is read in full */
    const struct cmt_outline *outline; /* if it has one, the snapshot is only a summary */
    bool damaged;                      /* found so by cmt_catalog_open */
};

struct cmt_catalog {
    struct cmt_arena arena;
    uint64_t now_unix_ns;
    struct cmt_vantage vantage;

    struct cmt_catalog_entry *entries;
    struct cmt_card *cards; /* one for each entry */
    size_t count;
    size_t capacity;
    struct cmt_run *runs; /* oldest first; their members index `entries` */
    size_t run_count;

    const char **problems; /* a message for each file or path that could not be read */
    size_t problem_count;
    bool lacks_named_path; /* one of them was named by the user, not found in a directory */
    int shortage; /* the errno of a failure to read that was the reader's own, not a file's; or 0 */
    bool may_lack_failure; /* one of them is a failure's dump, or the system refused to read it */
    bool raced;            /* a tracer removed a dump as it was being read: reading again helps */
};

/* CUMEMTRACE_DIR as the tracer reads it, or the default. */
const char *cmt_catalog_default_directory(struct cmt_arena *arena);

/*
 * Each path is a dump, or a directory to search; with none, the default directory. Finding nothing
 * is no error. Release the catalog afterwards.
 */
void cmt_catalog_read(char *const *paths, size_t path_count, struct cmt_catalog *catalog);

/*
 * Reads an entry as cmt_file_read does, and keeps nothing. If it cannot, marks it damaged, adds a
 * problem and returns false.
 */
bool cmt_catalog_open(struct cmt_catalog *catalog, size_t entry, enum cmt_extent extent,
                      struct cmt_snapshot **snapshot, struct cmt_snapshot **summary);

/* Drops the damaged entries and finds the runs again. */
void cmt_catalog_split(struct cmt_catalog *catalog);

void cmt_catalog_release(struct cmt_catalog *catalog);

#endif
