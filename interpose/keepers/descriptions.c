#include "interpose/keepers/descriptions.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "interpose/stack/cache.h"
#include "lib/base/macros.h"

#define CAPACITY CMT_DESCRIPTIONS_CAPACITY
#define SLOT_COUNT (2 * CAPACITY)
#define SHAPES_FOR_FAILURES 1024

/* An allocator rounds a request up to a multiple of this, or to less than twice its size. */
#define SMALL_ROUNDING_BYTES 512

/*
 * Finds a record by the hash of its contents. A thread fills a record and then lists it. Two that
 * add the same at once both use the first to be listed.
 */
struct record_index {
    atomic_uint slots[SLOT_COUNT];
    _Atomic uint64_t hashes[CAPACITY]; /* 0 until the record has been filled */
    atomic_uint count;
};

static struct record_index shape_index, instance_index;

static struct shape_record {
    const char *dtype;
    size_t dimension_count;
    int64_t sizes[CMT_SHAPE_MAX_DIMENSIONS];
} shapes[CAPACITY];

static struct instance_record {
    char class_name[63];
    atomic_bool has_run;
} instances[CAPACITY];

/* The slot that lists the hash, or else the empty one where it would go. */
static atomic_uint *find_slot(struct record_index *index, uint64_t hash, uint32_t *number)
{
    for (size_t slot = (hash >> 32) % SLOT_COUNT;; slot = (slot + 1) % SLOT_COUNT) {
        *number = atomic_load_explicit(&index->slots[slot], memory_order_acquire);
        if (!*number || atomic_load_explicit(&index->hashes[*number], memory_order_relaxed) == hash)
            return &index->slots[slot];
    }
}

static uint32_t reserve(struct record_index *index, uint32_t capacity)
{
    uint32_t number = index->count + 1 < capacity ? ++index->count : 0;

    return number < CAPACITY ? number : 0;
}

static uint32_t list(struct record_index *index, uint64_t hash, uint32_t number)
{
    uint32_t listed;

    index->hashes[number] = hash;
    for (;;) {
        atomic_uint *slot = find_slot(index, hash, &listed);

        if (listed || atomic_compare_exchange_strong(slot, &listed, number))
            return listed ? listed : number;
    }
}

bool cmt_descriptions_fit(uint64_t tensor_bytes, uint64_t block_bytes)
{
    return tensor_bytes && tensor_bytes <= block_bytes &&
           (block_bytes - tensor_bytes < SMALL_ROUNDING_BYTES || tensor_bytes >= block_bytes / 2);
}

uint32_t cmt_descriptions_shape(const char *dtype, const int64_t *sizes, size_t dimension_count,
                                bool is_of_failure)
{
    uint64_t hash = cmt_cache_hash((uintptr_t)dtype, dimension_count);
    uint32_t number;

    if (dimension_count > CMT_SHAPE_MAX_DIMENSIONS)
        return 0;
    for (size_t i = 0; i < dimension_count; i++)
        hash = cmt_cache_hash(hash, (uint64_t)sizes[i]);
    hash |= 1;
    find_slot(&shape_index, hash, &number);
    if (CMT_LIKELY(number))
        return number;
    number = reserve(&shape_index, is_of_failure ? CAPACITY : CAPACITY - SHAPES_FOR_FAILURES);
    if (!number)
        return 0;
    shapes[number] = (struct shape_record){.dtype = dtype, .dimension_count = dimension_count};
    for (size_t i = 0; i < dimension_count; i++)
        shapes[number].sizes[i] = sizes[i];
    return list(&shape_index, hash, number);
}

/* The class is part of the key, since a module that has died leaves its address to another. */
uint32_t cmt_descriptions_instance(const void *module, const char *class_name, bool is_running)
{
    uint64_t hash = cmt_cache_hash(cmt_cache_hash(1, (uintptr_t)module), (uintptr_t)class_name) | 1;
    uint32_t number;

    find_slot(&instance_index, hash, &number);
    if (CMT_UNLIKELY(!number) && (number = reserve(&instance_index, CAPACITY))) {
        memcpy(instances[number].class_name, class_name,
               strnlen(class_name, sizeof(instances[number].class_name) - 1));
        number = list(&instance_index, hash, number);
    }
    if (number && is_running && !instances[number].has_run)
        atomic_store_explicit(&instances[number].has_run, true, memory_order_relaxed);
    return number;
}

uint32_t cmt_descriptions_add_shape(struct cmt_snapshot *snapshot, uint32_t shape)
{
    const struct shape_record *record = &shapes[shape];
    char sizes[CMT_SHAPE_MAX_DIMENSIONS * sizeof("-9223372036854775808, ")] = "";
    char *end = sizes;

    for (size_t i = 0; i < record->dimension_count; i++)
        end += sprintf(end, "%s%" PRId64, i ? ", " : "", record->sizes[i]);

    struct cmt_shape *added =
        CMT_ARENA_APPEND(&snapshot->arena, snapshot->shapes, snapshot->shape_count);

    if (!added)
        return 0;
    *added = (struct cmt_shape){record->dtype, cmt_arena_string(&snapshot->arena, sizes)};
    return (uint32_t)snapshot->shape_count - 1;
}

static void export_shape(struct cmt_snapshot *snapshot, uint32_t *indices, uint32_t *shape)
{
    if (*shape && !indices[*shape])
        indices[*shape] = cmt_descriptions_add_shape(snapshot, *shape);
    *shape = indices[*shape];
}

void cmt_descriptions_export_shapes(struct cmt_snapshot *snapshot)
{
    uint32_t *indices = CMT_ARENA_NEW(&snapshot->arena, uint32_t, shape_index.count + 1);

    if (!indices)
        return;
    for (size_t i = 0; i < snapshot->block_count; i++)
        export_shape(snapshot, indices, &snapshot->blocks[i].description.shape);
    for (size_t i = 0; i < snapshot->account_count; i++)
        export_shape(snapshot, indices, &snapshot->accounts[i].first_shape);
    export_shape(snapshot, indices, &snapshot->failure.description.shape);
}

void cmt_descriptions_export_instances(struct cmt_snapshot *snapshot)
{
    size_t count = CMT_MIN(instance_index.count + 1, CAPACITY);
    struct cmt_instance *listed = CMT_ARENA_NEW(&snapshot->arena, struct cmt_instance, count);

    if (!listed)
        return;
    for (size_t i = 0; i < count; i++)
        listed[i] = (struct cmt_instance){
            .path = "",
            .class_name = instance_index.hashes[i] ? instances[i].class_name : "",
            .has_run = instances[i].has_run,
        };
    snapshot->instances = listed;
    snapshot->instance_count = count;
}
