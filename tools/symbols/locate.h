/* Finding a module's binary and its debug file. Only regular files are opened. */
#ifndef CMT_SYMBOLS_LOCATE_H
#define CMT_SYMBOLS_LOCATE_H

#include <libelf.h>

#include "lib/snapshot/snapshot.h"

enum cmt_symbol_scope {
    CMT_SYMBOLS_OWN, /* binaries that may hold a site: not frameworks, NVIDIA's or the system's */
    CMT_SYMBOLS_ALL,
    CMT_SYMBOLS_NONE,
};

struct cmt_symbol_options {
    enum cmt_symbol_scope scope;
    const char *search_path; /* directories with ":" between them, or NULL */
    const char *packages;    /* the same */
    bool debuginfod;
};

/* Every Elf that these return has the wanted build ID, and is ended by the caller. */
struct cmt_search {
    const struct cmt_symbol_options *options;
    struct cmt_arena *arena;
    const char *path;     /* where the file was when it was used */
    const char *build_id; /* in hex */
    bool saw_other_build; /* a file of that name had another build ID */
    const char *found;    /* the path of the latest result */
};

/* With an empty build ID, only a file at `path` that has none either. */
Elf *cmt_locate_binary(struct cmt_search *search);

/* `binary` may be NULL. */
Elf *cmt_locate_debug_file(struct cmt_search *search, Elf *binary);

/* Why libdebuginfod can fetch nothing, or NULL. */
const char *cmt_debuginfod_obstacle(void);

/* The path of a debug file in its cache, or "". `name` is for the progress line. */
const char *cmt_debuginfod_fetch(const char *build_id, const char *name, struct cmt_arena *arena);

/* The first section of that name with contents, or NULL. */
Elf_Scn *cmt_locate_section(Elf *elf, const char *name);

bool cmt_locate_has_dwarf(Elf *elf);

const char *cmt_locate_hex(const void *bytes, size_t size, struct cmt_arena *arena);

#endif
