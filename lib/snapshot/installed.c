#include "lib/snapshot/installed.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/snapshot/limits.h"

void cmt_snapshot_add_package(struct cmt_snapshot *snapshot, const char *path)
{
    size_t count = snapshot->package_count;

    if (count == CMT_MAX_PACKAGES || cmt_snapshot_is_in_package(snapshot, path))
        return;

    /* Not by CMT_ARENA_APPEND, since the list of a dump that was read has no room to spare. */
    struct cmt_package *packages = CMT_ARENA_NEW(&snapshot->arena, struct cmt_package, count + 1);

    if (!packages)
        return;
    for (size_t i = 0; i < count; i++)
        packages[i] = snapshot->packages[i];
    packages[count].path = cmt_arena_string(&snapshot->arena, path);
    snapshot->packages = packages;
    snapshot->package_count++;
}

/* Python drops "." and ".." from its paths, and follows no link. */
static void tidy(char *path)
{
    char *end = path;

    for (char *rest = path, *part; (part = strsep(&rest, "/"));) {
        size_t length = strlen(part);

        if (strcmp(part, "..") == 0) {
            while (end > path && *--end != '/')
                continue;
        } else if (length && strcmp(part, ".") != 0) {
            memmove(end + 1, part, length);
            *end = '/';
            end += 1 + length;
        }
    }
    *end = '\0';
}

void cmt_snapshot_add_packages(struct cmt_snapshot *snapshot, const char *list,
                               const char *directory, const char *home)
{
    char path[PATH_MAX];

    for (size_t length; (length = strcspn(list += strspn(list, ": "), ":")); list += length) {
        size_t kept = length;

        while (list[kept - 1] == ' ')
            kept--;

        bool is_home = *home && cmt_text_starts_with(list, "~/");
        const char *base = is_home ? home : list[0] == '/' ? "" : directory;

        snprintf(path, sizeof(path), "/%s/%.*s", base, (int)(kept - is_home), list + is_home);
        tidy(path);
        if (path[0])
            cmt_snapshot_add_package(snapshot, path);
    }
}

bool cmt_snapshot_is_in_package(const struct cmt_snapshot *snapshot, const char *file)
{
    for (size_t i = 0; i < snapshot->package_count; i++)
        if (cmt_text_is_within(file, snapshot->packages[i].path))
            return true;
    return false;
}
