/* A snapshot's list of the installed packages that lie outside site-packages. */
#ifndef CMT_SNAPSHOT_INSTALLED_H
#define CMT_SNAPSHOT_INSTALLED_H

#include "lib/snapshot/snapshot.h"

/* Adds a directory or a file. If memory is short, these set the arena's `failed`. */
void cmt_snapshot_add_package(struct cmt_snapshot *snapshot, const char *path);

/*
 * Adds a list as users type it: "deps/:~/libs". A relative path is taken from `directory`, and a
 * tilde stands for `home` unless that is "".
 */
void cmt_snapshot_add_packages(struct cmt_snapshot *snapshot, const char *list,
                               const char *directory, const char *home);

bool cmt_snapshot_is_in_package(const struct cmt_snapshot *snapshot, const char *file);

#endif
