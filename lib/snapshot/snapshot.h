/* Making a snapshot, and adding to it. model.h says what it holds. */
#ifndef CMT_SNAPSHOT_SNAPSHOT_H
#define CMT_SNAPSHOT_SNAPSHOT_H

#include "lib/snapshot/model.h"

/* A snapshot of nothing, with every unknown marked as such. NULL if memory is short. */
struct cmt_snapshot *cmt_snapshot_new(void);

/* Accepts NULL. */
void cmt_snapshot_free(struct cmt_snapshot *snapshot);

/* A device of which nothing is known but its ordinal. */
struct cmt_device cmt_snapshot_blank_device(uint32_t ordinal);

/* For qsort: the order of a snapshot's regions, by device and then by address. */
int cmt_region_compare(const void *left, const void *right);

/* The allocator of that name, added if need be. If memory is short, sets the arena's `failed`. */
uint32_t cmt_snapshot_allocator(struct cmt_snapshot *snapshot, const char *name);

/* CUDA's number for a device that is given by its index; CMT_NONE for CMT_NONE. */
uint32_t cmt_snapshot_ordinal(const struct cmt_snapshot *snapshot, uint32_t device);

/* The value of a recorded variable, or NULL if it was not set. */
const char *cmt_snapshot_variable(const struct cmt_snapshot *snapshot, const char *name);

/* Adds a note. If memory is short, sets the arena's `failed`. */
void cmt_snapshot_note(struct cmt_snapshot *snapshot, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* For whoever rebuilds `stacks`: each record that names stack n then names `numbers[n]`. */
void cmt_snapshot_renumber_stacks(struct cmt_snapshot *snapshot, const uint32_t *numbers);

#endif
