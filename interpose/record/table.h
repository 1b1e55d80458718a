/*
 * Records of one size, keyed by a 64-bit number: uthash tables over a pool of nodes.
 * A record starts with a struct cmt_entry and never moves. The caller does the locking.
 */
#ifndef CMT_RECORD_TABLE_H
#define CMT_RECORD_TABLE_H

#include <stddef.h>
#include <stdint.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct cmt_entry {
    UT_hash_handle hh;
    uint64_t key;
};

/* uthash rehashes a whole table at once, so many small ones keep that pause short. */
#define CMT_TABLE_SHARDS 64

/* A zeroed table is empty. */
struct cmt_table {
    struct cmt_entry *shards[CMT_TABLE_SHARDS];
    /*
     * By hash, the record last added or found. The program's own work empties the CPU's caches
     * between events, and this is one miss where a way through uthash is four or more.
     */
    struct cmt_entry **hints;
    struct cmt_table_chunk *chunks;
    struct cmt_entry *spare;
    size_t count;
};

void *cmt_table_find(const struct cmt_table *table, uint64_t key);

/* Adds a zeroed record for a key that is not there. NULL if memory is short. */
void *cmt_table_add(struct cmt_table *table, uint64_t key, size_t record_size);
#define CMT_TABLE_ADD(table, key, type) ((type *)cmt_table_add(table, key, sizeof(type)))

void cmt_table_remove(struct cmt_table *table, void *record);

/* Walks the pool, not the hash chains, so it is quick and the record in hand may be removed. */
struct cmt_table_walk {
    struct cmt_table_chunk *chunk;
    size_t offset;
};

void *cmt_table_next(struct cmt_table_walk *walk, size_t record_size);

#define CMT_TABLE_EACH(table, type, record)                                                \
    for (struct cmt_table_walk record##_walk = {(table)->chunks, 0}; record##_walk.chunk;) \
        for (type * record; (record = cmt_table_next(&record##_walk, sizeof(type)));)

#endif
