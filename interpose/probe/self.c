#include "interpose/probe/self.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "interpose/base/files.h"
#include "interpose/base/options.h"
#include "interpose/base/thread.h"
#include "interpose/probe/driver.h"
#include "interpose/probe/proc.h"
#include "lib/base/macros.h"
#include "lib/base/setting.h"
#include "lib/frameworks/launchers.h"

static const char allowed[][40] = {
    "CUDA_VISIBLE_DEVICES",
    "NVIDIA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT",
    "CUDA_MPS_PIPE_DIRECTORY",
    "CUDA_MPS_LOG_DIRECTORY",
    "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
    "CUDA_MPS_CLIENT_PRIORITY",
    "PYTORCH_CUDA_ALLOC_CONF",
    "PYTORCH_ALLOC_CONF",
    "PYTORCH_NO_CUDA_MEMORY_CACHING",
    "XLA_PYTHON_CLIENT_PREALLOCATE",
    "XLA_PYTHON_CLIENT_MEM_FRACTION",
    "XLA_CLIENT_MEM_FRACTION",
    "XLA_PYTHON_CLIENT_ALLOCATOR",
    "TF_FORCE_GPU_ALLOW_GROWTH",
    "TF_GPU_ALLOCATOR",
    "TF_DEVICE_MIN_SYS_MEMORY_IN_MB",
    "FLAGS_gpu_memory_limit_mb",
    "FLAGS_fraction_of_gpu_memory_to_use",
    "FLAGS_allocator_strategy",
    "CUPY_GPU_MEMORY_LIMIT",
    "NCCL_CUMEM_ENABLE",
    "MASTER_PORT",
    CMT_AGENT_RESTARTS,
    "CUMEMTRACE_RUN",
};

#define VARIABLE_COUNT (CMT_COUNT(allowed) + CMT_LAUNCH_VARIABLE_COUNT)
#define NAME_OF(i) \
    ((i) < CMT_COUNT(allowed) ? allowed[i] : CMT_LAUNCH_VARIABLE((i)-CMT_COUNT(allowed)))

struct environment {
    struct cmt_ranking ranking;
    bool is_set[VARIABLE_COUNT];
    char values[VARIABLE_COUNT][512];
};

/* Each reading is written once, and then published. */
static struct environment readings[2];
static atomic_uint reading_count CMT_PROCESS_LOCAL;
static const struct environment *_Atomic latest;

static uint32_t number_in(const char *variable)
{
    char text[16];
    unsigned number;

    if (cmt_setting_trim(getenv(variable), text, sizeof(text)) || cmt_setting_count(text, &number))
        return CMT_NONE;
    return number;
}

void cmt_probe_environment(void)
{
    unsigned index = reading_count;

    if (index >= CMT_COUNT(readings) || (index = reading_count++) >= CMT_COUNT(readings))
        return;

    struct environment *reading = &readings[index];

    reading->ranking = cmt_launchers_rank(number_in, cmt_proc_is_worker(0));
    for (size_t i = 0; i < VARIABLE_COUNT; i++) {
        const char *value = getenv(NAME_OF(i));

        reading->is_set[i] = value;
        if (value)
            strncpy(reading->values[i], value, sizeof(reading->values[i]) - 1);
    }
    latest = reading;
}

const char *cmt_probe_variable(const char *name)
{
    const struct environment *environment = latest;

    for (size_t i = 0; environment && i < VARIABLE_COUNT; i++)
        if (environment->is_set[i] && !strcmp(NAME_OF(i), name))
            return environment->values[i];
    return NULL;
}

static void add_environment(struct cmt_snapshot *snapshot, const struct environment *environment)
{
    snapshot->process.rank = environment->ranking.rank;
    snapshot->process.local_rank = environment->ranking.local_rank;
    snapshot->process.world_size = environment->ranking.world_size;
    for (size_t i = 0; i < VARIABLE_COUNT; i++)
        if (environment->is_set[i])
            CMT_ARENA_PUSH(&snapshot->arena, snapshot->variables, snapshot->variable_count,
                           {NAME_OF(i), environment->values[i]});
}

void cmt_probe_process(struct cmt_snapshot *snapshot)
{
    struct cmt_process *process = &snapshot->process;
    struct cmt_arena *arena = &snapshot->arena;
    char text[HOST_NAME_MAX + 1] = "";
    struct cmt_cmdline command;
    struct cmt_stat own;
    struct stat namespace;

    gethostname(text, sizeof(text) - 1);
    process->host = cmt_arena_string(arena, text);
    cmt_files_read("/proc/sys/kernel/random/boot_id", text, sizeof(text));
    text[strcspn(text, "\n")] = '\0';
    process->boot_id = cmt_arena_string(arena, text);
    process->pid = (uint32_t)getpid();
    process->parent_pid = (uint32_t)getppid();
    process->pid_namespace = stat("/proc/self/ns/pid", &namespace) == 0 ? namespace.st_ino : 0;
    process->start_ticks = cmt_proc_stat(0, &own) ? own.start_ticks : 0;
    cmt_proc_cmdline(0, &command);
    process->command = cmt_arena_string(arena, command.program);
    process->directory = cmt_options_starting_directory();
    process->tracer_version = CMT_VERSION;
    cmt_probe_driver_describe(process);
    add_environment(snapshot, latest);
}
