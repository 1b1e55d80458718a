/*
 * A snapshot: one process's GPU memory at one moment, as plain data. A dump is a snapshot in a
 * file (format.h); everything that the user is told is computed from snapshots (lib/analysis).
 *
 * A snapshot owns its arrays and strings through its arena, or borrows ones that outlive it.
 * A member that is named after one of its arrays, such as `device`, `stack` or `allocator`, is an
 * index into it, and may be CMT_NONE only where a comment says so. A string is NULL only where a
 * comment says so; otherwise what is unknown is "". Strings are untrusted bytes.
 * Times count from `process.started_unix_ns`, on a monotonic clock.
 */
#ifndef CMT_SNAPSHOT_MODEL_H
#define CMT_SNAPSHOT_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/arena.h"
#include "lib/snapshot/objects.h"
#include "lib/snapshot/steps.h"

#define CMT_NONE UINT32_MAX            /* no index, rank or other small number */
#define CMT_UNKNOWN UINT64_MAX         /* a size, count or time that could not be had */
#define CMT_UNLIMITED (UINT64_MAX - 1) /* a limit that is not set */

/*
 * The values of every enum in this file are part of the dump format. A value from a later release
 * is read as the enum's OTHER.
 */

enum cmt_reason {
    CMT_REASON_CHECKPOINT,
    CMT_REASON_FAILURE,
    CMT_REASON_REQUEST, /* cumemtrace_dump(), `cumemtrace dump` or the signal */
    CMT_REASON_EXIT,
    CMT_REASON_OTHER,
    CMT_REASON_COUNT,
};

struct cmt_process {
    const char *host;
    uint32_t pid;
    uint32_t parent_pid;
    uint32_t rank; /* these three may be CMT_NONE */
    uint32_t local_rank;
    uint32_t world_size;
    uint64_t started_unix_ns; /* its first use of CUDA; with host and pid, names the process */

    /* For a reader on the same machine to tell whether it still lives; "" or 0 if unknown. */
    const char *boot_id;
    uint64_t pid_namespace; /* the inode of /proc/self/ns/pid */
    uint64_t start_ticks;   /* field 22 of /proc/self/stat */

    const char *command;   /* the program and its script, never other arguments */
    const char *directory; /* where it started, which relative Python file names count from */
    const char *tracer_version;
    const char *python_version;    /* "3.12.1", or "" without Python */
    uint32_t visible_device_count; /* or CMT_NONE */
    uint32_t driver_version;       /* 13000 for CUDA 13.0; 0 if unknown */
};

/* Why and when this snapshot was taken. */
struct cmt_moment {
    uint32_t reason;   /* enum cmt_reason */
    const char *label; /* of a request */
    uint64_t sequence; /* rises with each snapshot of a process */
    uint64_t time_ns;
    uint64_t next_checkpoint_ns; /* when the next is due; CMT_UNKNOWN if none will come */
    uint32_t exit_status;        /* of an exit dump; else CMT_NONE */
    bool before_teardown;        /* an exit dump that shows the state before Python's teardown */
    bool incomplete;             /* the tracer had stopped recording; a note says why */

    uint64_t failure_count;      /* failures so far, repeats and recovered ones included */
    uint64_t recovered_count;    /* how many of them the job has recovered from */
    uint64_t recovered_through;  /* it has recovered from each failure up to this `number` */
    uint64_t invalid_free_count; /* `invalid_frees` holds only the first few distinct ones */

    /* Exit dumps: how long Python had been tearing down by `time_ns`, as far as was seen; or 0. */
    uint64_t teardown_ns;

    /* Of `recovered_count`, the refusals that an allocator made good and the program never saw. */
    uint64_t retried_count;

    /* `time_ns` by the clock of the dump directory's file system, which machines share; or 0. */
    uint64_t taken_unix_ns;
};

/* The host's side. Any figure may be CMT_UNKNOWN, and a limit CMT_UNLIMITED. */
struct cmt_host {
    uint64_t total_bytes;
    uint64_t available_bytes;
    uint64_t resident_bytes;
    uint64_t virtual_bytes;
    uint64_t address_limit_bytes; /* ulimit -v */
    uint64_t lock_limit_bytes;    /* ulimit -l */
    uint64_t cgroup_limit_bytes;  /* of the enclosing cgroup that has the least room */
    uint64_t cgroup_used_bytes;   /* in that cgroup, without the file cache that it can drop */
    uint64_t cgroup_oom_kills;
    const char *cgroup_events_path; /* the file whose "oom_kill" line gave that count */
};

/* A variable of the environment, from a fixed list of harmless ones. */
struct cmt_variable {
    const char *name;
    const char *value;
};

struct cmt_module {
    const char *path;
    const char *build_id; /* in hex, or "" */
};

enum cmt_language {
    CMT_LANGUAGE_NATIVE,
    CMT_LANGUAGE_PYTHON,
    CMT_LANGUAGE_OTHER,
    CMT_LANGUAGE_COUNT,
};

struct cmt_frame {
    uint32_t language;    /* enum cmt_language */
    const char *function; /* native: as the symbol table has it, mangled; NULL if unknown */
    const char *file;     /* NULL if unknown */
    uint32_t line;        /* 0 if unknown */
    uint32_t module;      /* native; may be CMT_NONE */
    uint64_t offset;      /* native: an address inside the call, less the module's load bias */
};

/*
 * Stacks form a tree, and share their outer frames. Stack 0 is the empty stack and has no frame,
 * so a walk from the innermost frame is: for (; stack; stack = stacks[stack].caller).
 * A caller's index is lower than its callee's. The tracer's own frames are left out. An allocation
 * in a backward pass's own thread has the frames that called backward() as its outermost ones.
 */
struct cmt_stack {
    uint32_t caller;
    uint32_t frame;
};

#define CMT_STACK_EMPTY 0

enum cmt_nvml_status {
    CMT_NVML_MISSING,     /* no library, or not the functions needed */
    CMT_NVML_OK,          /* it answered */
    CMT_NVML_DENIED,      /* as for a MIG board itself; its slices answer */
    CMT_NVML_UNSUPPORTED, /* as on boards with unified memory */
    CMT_NVML_FAILED,      /* in any other way */
    CMT_NVML_STALLED,
    CMT_NVML_STATUS_COUNT,
};

/* A GPU that the process has touched, or tried to. */
struct cmt_device {
    uint32_t ordinal; /* CUDA's, in this process */
    const char *uuid; /* "GPU-8f6a..." or "MIG-..." */
    const char *name;
    bool integrated; /* it shares the host's memory */

    /* From the tracer's tables. */
    uint64_t held_bytes; /* in use, or idle in regions, pools and graphs */
    uint64_t peak_bytes; /* the most that was ever in use */
    uint64_t peak_time_ns;
    uint64_t allocation_count;
    uint64_t suballocation_count; /* those of them that an allocator reported */
    uint64_t launch_count;        /* kernels and graphs */
    uint64_t last_use_ns;

    /* From the driver. */
    uint64_t pool_idle_bytes;  /* reserved by stream-ordered pools and not in use; or CMT_UNKNOWN */
    uint64_t graph_idle_bytes; /* likewise for graphs */
    uint64_t pool_pending_bytes; /* of the pools' idle memory, what a synchronisation would free */
    uint64_t cuda_total_bytes;   /* or CMT_UNKNOWN */
    uint64_t cuda_free_bytes;    /* or CMT_UNKNOWN: only a thread with a context here can ask */

    /* From NVML. Each figure may be CMT_UNKNOWN. */
    uint32_t memory_status;  /* enum cmt_nvml_status, for the figures below */
    uint32_t tenants_status; /* likewise for the list of tenants */
    uint64_t total_bytes;
    uint64_t free_bytes;
    uint64_t reserved_bytes;      /* the driver's own */
    uint64_t baseline_free_bytes; /* before our first context on it */
    bool has_baseline_tenants;    /* the list was read before our first context, even if empty */

    /*
     * How much more memory the tables hold than they did when the free and per-process figures
     * were read. Add it to our own figure and take it from the free one.
     */
    int64_t drift_bytes;
};

enum cmt_tenancy {
    CMT_TENANCY_NOW,
    CMT_TENANCY_BASELINE,      /* just before our first context on the device: never us */
    CMT_TENANCY_AFTER_CONTEXT, /* just after it */
    CMT_TENANCY_OTHER,
    CMT_TENANCY_COUNT,
};

/* What /proc showed of another process at a failure. */
enum cmt_tie {
    CMT_TIE_FAMILY = 1 << 0,       /* an ancestor or a descendant of ours */
    CMT_TIE_SIBLING = 1 << 1,      /* it has our parent */
    CMT_TIE_SAME_PROGRAM = 1 << 2, /* our executable and script, in our directory */
    CMT_TIE_WORKER = 1 << 3,       /* forked, or spawned by multiprocessing */
    CMT_TIE_ABANDONED = 1 << 4,    /* a fork of our program whose parent has died; no daemon */
    CMT_TIE_SUSPENDED = 1 << 5,    /* by a signal, such as Ctrl-Z's */
};

/* A process that NVML listed on a device. One may be ourselves, under any pid. */
struct cmt_tenant {
    uint32_t device;
    uint32_t tenancy; /* enum cmt_tenancy */
    uint32_t pid;
    uint64_t bytes;   /* or CMT_UNKNOWN */
    const char *name; /* of that pid in our /proc: a stranger's if NVML speaks in host pids */
    uint32_t ties;    /* bits of enum cmt_tie; likewise */
};

/* Another visible process that has a GPU's device file open. Looked for only at a failure. */
struct cmt_opener {
    uint32_t pid;
    uint32_t parent_pid;
    const char *name;
    const char *path; /* "/dev/nvidia0"; one entry for each file that it has open */
    uint32_t ties;    /* bits of enum cmt_tie */
};

struct cmt_context {
    uint32_t device;
    uint32_t stack; /* that created it */
    uint64_t time_ns;
    bool primary;
    bool live;
};

enum cmt_memory {
    CMT_MEMORY_DEVICE,
    CMT_MEMORY_MANAGED,
    CMT_MEMORY_PINNED,
    CMT_MEMORY_OTHER,
    CMT_MEMORY_COUNT,
};

struct cmt_amount {
    uint64_t bytes;
    uint64_t count;
};

/*
 * Code that divides regions into blocks: a framework's allocator, or a pool of the program's own.
 * Allocator 0 is the driver itself.
 */
struct cmt_allocator {
    const char *name; /* a framework's, from lib/frameworks; or as a pool gave it */
    uint32_t parent;  /* an allocator, other than the driver, that it has had a region from; or 0 */
};

#define CMT_ALLOCATOR_DRIVER 0

/*
 * What one stack holds of one kind of memory on one device. A device's accounts of
 * CMT_MEMORY_DEVICE sum to what is in use on it. Accounts that hold nothing now stay listed.
 */
struct cmt_account {
    uint32_t stack;
    uint32_t device; /* CMT_NONE for pinned memory, or where the driver would not say */
    uint32_t memory; /* enum cmt_memory */
    uint32_t kind;   /* enum cmt_block_kind of its blocks */
    struct cmt_amount live;
    struct cmt_amount at_peak; /* at its device's peak_time_ns; device memory only */
    struct cmt_amount at_exit; /* exit dumps: what was never freed */
    uint64_t allocation_count;
    struct cmt_series history; /* of live.bytes */
    uint32_t allocator;        /* that gave its blocks; the driver, unless they are suballocated */
    uint32_t keeper;      /* of the most of its bytes, at the latest walk that found any of them */
    uint32_t first_shape; /* of the first block that it ever had; only in a failure's dump */
};

/*
 * Memory that an allocator divides into blocks; what they do not fill is idle. Any other memory
 * from the driver is stored only as the single block that it is. Sorted by device and address.
 *
 * Regions never overlap. Where one allocator sits on a block of another, that block is a region of
 * the upper one, and the lower one's region is listed as the pieces on either side of it.
 */
struct cmt_region {
    uint32_t device;
    uint64_t address; /* 0 for physical memory that is not mapped now, which is all idle */
    uint64_t size_bytes;
    uint32_t stack;       /* that grew the cache: not the owner of the blocks in it */
    uint64_t born_ms;     /* the oldest part's */
    uint64_t reservation; /* adjacent mappings: the address of their reservation; else 0 */
    uint64_t page_bytes;  /* mappings: the smallest one's size; else 0 */
    uint32_t allocator;   /* never the driver */
    bool is_piece;   /* the driver cannot have it back while another allocator sits beside it */
    uint64_t stream; /* a number for the only stream that may reuse it; or CMT_UNKNOWN */
};

enum cmt_block_kind {
    CMT_BLOCK_SUBALLOCATED, /* from an allocator; in one of its regions, unless we missed that */
    CMT_BLOCK_PLAIN,        /* cuMemAlloc and its pitched, managed and host relatives */
    CMT_BLOCK_REGISTERED,   /* host memory that existed and was pinned */
    CMT_BLOCK_ARRAY,        /* no address, and an estimated size */
    CMT_BLOCK_STREAM,       /* stream-ordered, from a pool */
    CMT_BLOCK_GRAPH,        /* a graph's allocation that outlived its launch */
    CMT_BLOCK_PHYSICAL,     /* cuMemCreate; the address of a mapping of it, or 0 */
    CMT_BLOCK_OTHER,
    CMT_BLOCK_KIND_COUNT,
};

/*
 * A live allocation. Sorted by address. An account's blocks sum to its `live`, or to less where a
 * note says that some were left out. Unbacked and borrowed memory is not listed, only noted.
 */
struct cmt_block {
    uint64_t address;
    uint64_t size_bytes;
    uint64_t born_ms;
    uint32_t account;
    uint32_t step; /* how many steps had begun when it was taken */
    struct cmt_description description;
    uint32_t keeper;
};

/* Consecutive entries of the log, packed: log.h unpacks them. In order. */
struct cmt_log_part {
    uint64_t first_number; /* how many entries the run had before these */
    uint32_t entry_count;
    struct cmt_series entries;
};

enum cmt_gauge_kind {
    /* Per device, exact. */
    CMT_GAUGE_IN_USE,
    CMT_GAUGE_HELD, /* in use, plus the idle part of regions */
    /* Per device, sampled at dumps and held level between them; 0 before the first sample. */
    CMT_GAUGE_RESERVE,  /* idle in pools and graphs */
    CMT_GAUGE_OVERHEAD, /* ours by NVML and from no call; absent if NVML does not list our pid */
    CMT_GAUGE_FREE,
    /* For the host, sampled likewise. */
    CMT_GAUGE_RESIDENT,
    CMT_GAUGE_AVAILABLE,
    CMT_GAUGE_CGROUP_USED,
    CMT_GAUGE_OTHER,
    CMT_GAUGE_KIND_COUNT,
};

struct cmt_gauge {
    uint32_t kind;   /* enum cmt_gauge_kind */
    uint32_t device; /* CMT_NONE for the host */
    struct cmt_series history;
};

/* The intervals that every series shares. The first starts at time 0; the last is unfinished. */
struct cmt_timeline {
    uint64_t interval_ns;
    uint32_t interval_count; /* 1 to CMT_MAX_INTERVALS */
};

#define CMT_MAX_INTERVALS 128

/* What the failed call was trying to do. */
enum cmt_operation {
    CMT_OPERATION_INIT, /* cuInit, or choosing a device */
    CMT_OPERATION_CONTEXT,
    CMT_OPERATION_ALLOCATE,
    CMT_OPERATION_RESERVE, /* addresses only */
    CMT_OPERATION_POOL,    /* creating one */
    CMT_OPERATION_MODULE,
    CMT_OPERATION_LIMIT,
    CMT_OPERATION_LAUNCH,
    CMT_OPERATION_OTHER, /* copying, waiting, mapping, creating a stream or an event */
    CMT_OPERATION_COUNT,
};

/* The latest failure that counts; after a sticky fault, that fault. */
struct cmt_failure {
    uint64_t number; /* its place among the process's failures, from 1; 0 if there is none */
    uint64_t time_ns;
    const char *api;    /* the outermost hooked call, or the allocator if no call failed */
    uint32_t code;      /* the CUDA error; 2 for an allocator's own refusal */
    uint32_t operation; /* enum cmt_operation */
    uint32_t memory;    /* enum cmt_memory */
    uint32_t kind;      /* enum cmt_block_kind; suballocated if an allocator asked */
    uint32_t device;    /* may be CMT_NONE */
    uint32_t ordinal;   /* the one asked for, even if invalid; or CMT_NONE */
    uint32_t stack;
    bool has_request;
    uint64_t requested_bytes; /* the block, or else what the call asked for */
    bool has_driver_request;  /* false if the allocator refused with no call failing */
    uint64_t driver_requested_bytes;
    bool reported_by_allocator; /* without it, requested_bytes is a region's size */
    uint64_t repeat_count;      /* earlier failures like it from the same stack */
    bool state_is_later;        /* the snapshot was not taken while this call was failing */
    uint32_t allocator;         /* that could not give the block; else the driver */
    struct cmt_description description;
    const char *kernel;   /* of a launch that was refused, mangled; or NULL */
    uint64_t local_bytes; /* what that kernel needs for each thread's stack; 0 if unknown */
};

/* A launch that no successful synchronisation has followed. Oldest first; at most the last 256. */
struct cmt_launch {
    uint64_t time_ns;
    uint32_t device; /* may be CMT_NONE */
    uint64_t stream;
    const char *kernel; /* mangled; NULL where the driver gives no name */
    bool graph;
    uint32_t stack; /* the Python frames, or else the one native caller */
};

enum cmt_invalid_free_kind {
    CMT_INVALID_FREE_UNKNOWN,     /* rejected, and we know nothing of the address */
    CMT_INVALID_FREE_TWICE,       /* rejected; it had been freed */
    CMT_INVALID_FREE_INTERIOR,    /* rejected; it is inside a live allocation, or a region */
    CMT_INVALID_FREE_MISMATCHED,  /* rejected; it is live, but this is not the call that frees it */
    CMT_INVALID_FREE_LIVE_BLOCKS, /* accepted, and took a region from under live blocks */
    CMT_INVALID_FREE_OTHER,
    CMT_INVALID_FREE_KIND_COUNT,
};

struct cmt_invalid_free {
    uint32_t kind; /* enum cmt_invalid_free_kind */
    const char *api;
    uint32_t code;
    uint64_t address;
    uint64_t time_ns;
    uint64_t count; /* of this kind from this stack */
    uint32_t stack;
    uint32_t allocation_stack;   /* empty if unknown */
    uint32_t earlier_free_stack; /* empty if unknown; often the one native caller only */
};

/* An installed package outside site-packages, or a directory of them. */
struct cmt_package {
    const char *path;
};

struct cmt_note {
    const char *text;
};

struct cmt_snapshot {
    struct cmt_arena arena;

    struct cmt_process process;
    struct cmt_moment moment;
    struct cmt_host host;
    struct cmt_timeline timeline;
    struct cmt_failure failure;
    struct cmt_walk walk;
    struct cmt_steps steps;

    struct cmt_variable *variables;
    size_t variable_count;
    struct cmt_module *modules;
    size_t module_count;
    struct cmt_frame *frames;
    size_t frame_count;
    struct cmt_stack *stacks; /* never empty */
    size_t stack_count;
    struct cmt_device *devices; /* sorted by ordinal */
    size_t device_count;
    struct cmt_tenant *tenants;
    size_t tenant_count;
    struct cmt_opener *openers;
    size_t opener_count;
    struct cmt_context *contexts;
    size_t context_count;
    struct cmt_allocator *allocators; /* never empty */
    size_t allocator_count;
    struct cmt_shape *shapes;
    size_t shape_count;
    struct cmt_instance *instances;
    size_t instance_count;
    struct cmt_keeper *keepers;
    size_t keeper_count;
    struct cmt_account *accounts;
    size_t account_count;
    struct cmt_region *regions;
    size_t region_count;
    struct cmt_block *blocks;
    size_t block_count;
    struct cmt_gauge *gauges;
    size_t gauge_count;
    struct cmt_launch *launches;
    size_t launch_count;
    struct cmt_invalid_free *invalid_frees;
    size_t invalid_free_count;
    struct cmt_package *packages;
    size_t package_count;
    struct cmt_note *notes; /* what limited the tracer, in words for the user */
    size_t note_count;
    struct cmt_log_part *log_parts; /* none in a checkpoint */
    size_t log_part_count;
    struct cmt_period *periods;
    size_t period_count;
    struct cmt_step_history *step_histories;
    size_t step_history_count;
    struct cmt_recent_step *recent_steps; /* oldest first; the last is not finished */
    size_t recent_step_count;
};

#endif
