/*
 * The stand-in libc10_cuda.so. A segment is a chain of blocks, and the free ones are in one tree,
 * for best fit. An expandable segment is a reservation whose pages are mapped as blocks need them.
 */
#include "tests/sim/c10/c10.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <pthread.h>
#include <search.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define MiB ((size_t)1 << 20)
#define MAX_DEVICES 16

/* Blocks are interchangeable only within one of these. */
struct kind {
    int device, stream, is_small;
};

struct segment {
    struct kind kind;
    uintptr_t address;
    struct block *first;
    CUmemGenericAllocationHandle *pages; /* NULL unless expandable; 0 where unmapped */
    struct segment *next;
};

struct block {
    struct kind kind;
    size_t bytes;
    uintptr_t address;
    bool is_free;
    struct segment *segment;
    struct block *before, *after;
};

#define VIRTUAL_MEMORY_CALLS(X) \
    X(cuMemAddressReserve) X(cuMemCreate) X(cuMemMap) X(cuMemUnmap) X(cuMemRelease)
#define POINTER(name) __typeof__(&(name)) name;
static struct {
    VIRTUAL_MEMORY_CALLS(POINTER)
} driver;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct segment *segments;
static void *free_blocks, *live_blocks;
static struct block *best_fit;
static size_t allocated_bytes[MAX_DEVICES], reserved_bytes[MAX_DEVICES], limit_bytes[MAX_DEVICES];

static size_t round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

static void *must(void *memory)
{
    if (!memory)
        abort();
    return memory;
}

static bool is_expandable(void)
{
    const char *options = getenv("PYTORCH_CUDA_ALLOC_CONF");

    return options && strstr(options, "expandable_segments:True");
}

static int by_address(const void *left_key, const void *right_key)
{
    const struct block *left = left_key, *right = right_key;

    return (left->address > right->address) - (left->address < right->address);
}

static int by_size(const void *left_key, const void *right_key)
{
    const struct block *left = left_key, *right = right_key;

    return memcmp(&left->kind, &right->kind, sizeof(left->kind)) ?: (left->bytes > right->bytes) - (left->bytes < right->bytes) ?: by_address(left, right);
}

/* The last node at which a search turns left is the smallest above its key. */
static int note_best_fit(const void *key, const void *node)
{
    int order = by_size(key, node);

    if (order < 0 && memcmp(key, node, sizeof(struct kind)) == 0)
        best_fit = (struct block *)node;
    return order;
}

static struct block *add_free_block(struct block model)
{
    struct block *block = must(malloc(sizeof(*block)));

    *block = model;
    block->is_free = true;
    must(tsearch(block, &free_blocks, by_size));
    return block;
}

static size_t page_bytes(struct kind kind)
{
    return kind.is_small ? 2 * MiB : 20 * MiB;
}

static bool is_over_limit(int device, size_t bytes)
{
    return limit_bytes[device] && reserved_bytes[device] + bytes > limit_bytes[device];
}

static bool reserve_addresses(uintptr_t *address, size_t *bytes, struct kind kind)
{
    size_t free_bytes, total_bytes;

#define LOOK_UP(name) \
    cudaGetDriverEntryPointByVersion(#name, (void **)&driver.name, 12000, 0, NULL);
    VIRTUAL_MEMORY_CALLS(LOOK_UP)
    if (cudaMemGetInfo(&free_bytes, &total_bytes))
        return false;
    *bytes = round_up(total_bytes + total_bytes / 8, page_bytes(kind));
    return !driver.cuMemAddressReserve((CUdeviceptr *)address, *bytes, 0, 0, 0);
}

static struct block *add_segment(struct kind kind, size_t bytes)
{
    struct segment model = {.kind = kind, .next = segments};

    if (is_expandable()) {
        if (!reserve_addresses(&model.address, &bytes, kind))
            return NULL;
        model.pages = must(calloc(bytes / page_bytes(kind), sizeof(*model.pages)));
    } else {
        bytes = bytes < 10 * MiB ? page_bytes(kind) : round_up(bytes, 2 * MiB);
        if (is_over_limit(kind.device, bytes) || cudaMalloc((void **)&model.address, bytes))
            return NULL;
        reserved_bytes[kind.device] += bytes;
    }
    segments = must(malloc(sizeof(*segments)));
    *segments = model;
    segments->first = add_free_block((struct block){
        .kind = kind, .bytes = bytes, .address = model.address, .segment = segments});
    return segments->first;
}

/* As PyTorch does, creates every page before it maps any, and releases them all if one fails. */
static bool map_pages(const struct block *block, size_t bytes)
{
    const struct segment *segment = block->segment;
    size_t unit = page_bytes(block->kind), offset = block->address - segment->address;
    size_t first = offset / unit, count = round_up(offset + bytes, unit) / unit - first;
    CUmemGenericAllocationHandle *created = must(calloc(count, sizeof(*created)));
    CUmemAllocationProp where = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = block->kind.device}};
    size_t missing_bytes = 0;

    for (size_t i = 0; i < count; i++)
        missing_bytes += segment->pages[first + i] ? 0 : unit;
    bool fits = !missing_bytes || !is_over_limit(block->kind.device, missing_bytes);

    for (size_t i = 0; fits && i < count; i++)
        fits = segment->pages[first + i] || !driver.cuMemCreate(&created[i], unit, &where, 0);
    for (size_t i = 0; i < count; i++) {
        if (created[i] && fits) {
            driver.cuMemMap(segment->address + (first + i) * unit, unit, 0, created[i], 0);
            segment->pages[first + i] = created[i];
            reserved_bytes[block->kind.device] += unit;
        } else if (created[i]) {
            driver.cuMemRelease(created[i]);
        }
    }
    free(created);
    return fits;
}

static void unmap_pages(const struct block *block)
{
    const struct segment *segment = block->segment;
    size_t unit = page_bytes(block->kind), offset = block->address - segment->address;

    for (size_t page = round_up(offset, unit) / unit; page < (offset + block->bytes) / unit;
         page++) {
        if (!segment->pages[page])
            continue;
        driver.cuMemUnmap(segment->address + page * unit, unit);
        driver.cuMemRelease(segment->pages[page]);
        segment->pages[page] = 0;
        reserved_bytes[block->kind.device] -= unit;
    }
}

static void release_cache(int device)
{
    for (struct segment **link = &segments; *link;) {
        struct segment *segment = *link;
        struct block *block = segment->first;
        bool is_chosen = segment->kind.device == device;

        if (is_chosen && !segment->pages && block->is_free && !block->after) {
            cudaFree((void *)segment->address);
            reserved_bytes[device] -= block->bytes;
            tdelete(block, &free_blocks, by_size);
            *link = segment->next;
            free(block);
            free(segment);
            continue;
        }
        for (; is_chosen && segment->pages && block; block = block->after)
            if (block->is_free)
                unmap_pages(block);
        link = &segment->next;
    }
}

static struct block *find_room(struct kind kind, size_t bytes)
{
    best_fit = NULL;
    tfind(&(struct block){.kind = kind, .bytes = bytes}, &free_blocks, note_best_fit);
    struct block *block = best_fit ?: add_segment(kind, bytes);

    if (block && block->segment->pages &&
        !map_pages(block, bytes < block->bytes ? bytes : block->bytes))
        return NULL;
    return block;
}

static void take(struct block *block, size_t bytes)
{
    size_t rest_bytes = block->bytes - bytes;

    tdelete(block, &free_blocks, by_size);
    if (block->kind.is_small || block->segment->pages ? rest_bytes >= 512 : rest_bytes > MiB) {
        struct block rest = *block;

        rest.address += bytes;
        rest.bytes = rest_bytes;
        rest.before = block;
        block->after = add_free_block(rest);
        if (rest.after)
            rest.after->before = block->after;
        block->bytes = bytes;
    }
    block->is_free = false;
    must(tsearch(block, &live_blocks, by_address));
}

static void report(const struct block *block, int64_t bytes)
{
    int device = block->kind.device;

    allocated_bytes[device] += (size_t)bytes;
    c10_report_usage((void *)block->address, bytes, allocated_bytes[device], reserved_bytes[device],
                     (struct c10_device){1, (int8_t)device});
}

static struct block *allocate(struct kind kind, size_t bytes)
{
    struct block *block = find_room(kind, bytes);
    size_t free_bytes, total_bytes;

    if (!block) {
        cudaError_t error = cudaGetLastError();

        /* PyTorch throws any other error at once, with no retry and no report. */
        if (error && error != cudaErrorMemoryAllocation)
            return NULL;
        release_cache(kind.device);
        block = find_room(kind, bytes);
    }
    if (block) {
        take(block, bytes);
        report(block, (int64_t)block->bytes);
        return block;
    }
    cudaGetLastError();
    if (!cudaMemGetInfo(&free_bytes, &total_bytes))
        c10_report_out_of_memory((int64_t)bytes, allocated_bytes[kind.device],
                                 reserved_bytes[kind.device],
                                 (struct c10_device){1, (int8_t)kind.device});
    return NULL;
}

void *c10_allocate_on(size_t bytes, int stream)
{
    struct kind kind = {.stream = stream, .is_small = bytes <= MiB};

    if (!bytes || cudaGetDevice(&kind.device))
        return NULL;
    pthread_mutex_lock(&lock);
    struct block *block = allocate(kind, round_up(bytes, 512));
    void *tensor = block ? (void *)block->address : NULL;

    pthread_mutex_unlock(&lock);
    return tensor;
}

void *c10_allocate(size_t bytes)
{
    return c10_allocate_on(bytes, 0);
}

/* Joins `block` and the one after it, neither of which is in the tree. */
static struct block *join(struct block *block)
{
    struct block *after = block->after;

    block->bytes += after->bytes;
    block->after = after->after;
    if (block->after)
        block->after->before = block;
    free(after);
    return block;
}

void c10_free(void *tensor)
{
    if (!tensor)
        return;
    pthread_mutex_lock(&lock);
    struct block key = {.address = (uintptr_t)tensor};
    struct block *block = *(struct block **)must(tfind(&key, &live_blocks, by_address));

    tdelete(block, &live_blocks, by_address);
    report(block, -(int64_t)block->bytes);
    if (block->after && block->after->is_free) {
        tdelete(block->after, &free_blocks, by_size);
        join(block);
    }
    if (block->before && block->before->is_free) {
        tdelete(block->before, &free_blocks, by_size);
        block = join(block->before);
    }
    block->is_free = true;
    must(tsearch(block, &free_blocks, by_size));
    pthread_mutex_unlock(&lock);
}

void c10_empty_cache(void)
{
    pthread_mutex_lock(&lock);
    for (int device = 0; device < MAX_DEVICES; device++)
        release_cache(device);
    pthread_mutex_unlock(&lock);
}

void c10_set_memory_fraction(double fraction)
{
    size_t free_bytes, total_bytes;
    int device;

    if (cudaGetDevice(&device) || cudaMemGetInfo(&free_bytes, &total_bytes))
        return;
    pthread_mutex_lock(&lock);
    limit_bytes[device] = (size_t)(fraction * (double)total_bytes);
    pthread_mutex_unlock(&lock);
}

static size_t read_total(const size_t *total)
{
    pthread_mutex_lock(&lock);
    size_t bytes = *total;

    pthread_mutex_unlock(&lock);
    return bytes;
}

size_t c10_allocated_bytes(int device)
{
    return read_total(&allocated_bytes[device]);
}

size_t c10_reserved_bytes(int device)
{
    return read_total(&reserved_bytes[device]);
}
