/* The reader's only network access. libdebuginfod is loaded when it is first asked for. */
#include "tools/symbols/locate.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "tools/io/diagnostic.h"

struct client;

static struct {
    struct client *(*begin)(void);
    void (*set_progress)(struct client *, int (*)(struct client *, long, long));
    int (*find)(struct client *, const char *build_id, int build_id_bytes, char **path);
    void (*end)(struct client *);
} library;

static const char *fetching;

const char *cmt_debuginfod_obstacle(void)
{
    const char *servers = getenv("DEBUGINFOD_URLS");

    if (!servers || !servers[0])
        return "DEBUGINFOD_URLS names no server";

    void *handle = library.begin ? NULL : dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_LOCAL);

    if (handle) {
        library.begin = dlsym(handle, "debuginfod_begin");
        library.set_progress = dlsym(handle, "debuginfod_set_progressfn");
        library.find = dlsym(handle, "debuginfod_find_debuginfo");
        library.end = dlsym(handle, "debuginfod_end");
    }
    if (library.begin && library.set_progress && library.find && library.end)
        return NULL;
    return "libdebuginfod.so.1 is not installed";
}

static int show_progress(struct client *client, long done_bytes, long total_bytes)
{
    (void)client;
    cmt_progress("fetching the debug file of %s: %s%s%s", fetching,
                 cmt_signed_size(done_bytes).text, total_bytes > 0 ? " of " : "",
                 total_bytes > 0 ? cmt_signed_size(total_bytes).text : "");
    return 0;
}

const char *cmt_debuginfod_fetch(const char *build_id, const char *name, struct cmt_arena *arena)
{
    struct client *client = cmt_debuginfod_obstacle() ? NULL : library.begin();
    char *path = NULL;

    if (!client)
        return "";
    fetching = cmt_text_basename(name);
    library.set_progress(client, show_progress);

    /* A length of 0 says that the build ID is in hex. */
    int descriptor = library.find(client, build_id, 0, &path);

    library.end(client);
    if (descriptor < 0)
        return "";
    close(descriptor);

    const char *copy = cmt_arena_string(arena, path);

    free(path);
    return copy;
}
