#include "tests/unit/support/scene.h"

#include <stdlib.h>
#include <string.h>

#include "lib/snapshot/format.h"
#include "lib/snapshot/schema.h"

#define APPEND(items, count) \
    ((__typeof__(items))checked(CMT_ARENA_APPEND(&scene_arena, items, count)))

struct cmt_arena scene_arena;

static void *checked(void *pointer)
{
    if (!pointer)
        abort();
    return pointer;
}

int scene_teardown(void **state)
{
    (void)state;
    cmt_arena_release(&scene_arena);
    return 0;
}

void scene_variable(struct cmt_snapshot *scene, const char *name, const char *value)
{
    *APPEND(scene->variables, scene->variable_count) = (struct cmt_variable){name, value};
}

void scene_tenant(struct cmt_snapshot *scene, uint32_t device, enum cmt_tenancy tenancy,
                  uint32_t pid, uint64_t bytes)
{
    *APPEND(scene->tenants, scene->tenant_count) =
        (struct cmt_tenant){device, tenancy, pid, bytes, "python", 0};
}

static void add_device(struct cmt_snapshot *scene, uint32_t index, uint64_t total_bytes)
{
    struct cmt_device *device = APPEND(scene->devices, scene->device_count);

    *device = cmt_snapshot_blank_device(index);
    device->uuid = cmt_arena_printf(&scene_arena, "GPU-%u", index);
    device->memory_status = device->tenants_status = CMT_NVML_OK;
    device->total_bytes = device->cuda_total_bytes = device->baseline_free_bytes = total_bytes;
    device->reserved_bytes = 0;
    device->free_bytes = total_bytes - SCENE_CONTEXT_BYTES;
    device->has_baseline_tenants = true;
    *APPEND(scene->contexts, scene->context_count) =
        (struct cmt_context){.device = index, .primary = true, .live = true};
    scene_tenant(scene, index, CMT_TENANCY_NOW, SCENE_PID, SCENE_CONTEXT_BYTES);
    scene_tenant(scene, index, CMT_TENANCY_AFTER_CONTEXT, SCENE_PID, SCENE_CONTEXT_BYTES);
}

struct cmt_snapshot *scene_new(unsigned device_count, uint64_t total_bytes)
{
    struct cmt_snapshot *blank = checked(cmt_snapshot_new());
    struct cmt_snapshot *scene = checked(cmt_arena_copy(&scene_arena, blank, sizeof(*blank)));

    for (size_t i = 0; i < cmt_section_count; i++) {
        void **records = (void **)((char *)scene + cmt_sections[i].offset);

        if (cmt_sections[i].flags & CMT_SECTION_BLANK_FIRST)
            *records =
                checked(cmt_arena_copy(&scene_arena, *records, cmt_sections[i].record_bytes));
    }
    cmt_snapshot_free(blank);
    scene->arena = (struct cmt_arena){0};
    scene->process.host = "node";
    scene->process.pid = SCENE_PID;
    scene->moment.time_ns = CMT_MINUTE_NS;
    scene->timeline = (struct cmt_timeline){2 * CMT_MINUTE_NS, 1};
    for (uint32_t i = 0; i < device_count; i++)
        add_device(scene, i, total_bytes);
    return scene;
}

uint32_t scene_pytorch(struct cmt_snapshot *scene)
{
    if (scene->allocator_count == 1)
        APPEND(scene->allocators, scene->allocator_count)->name = "pytorch";
    return 1;
}

static uint32_t module_named(struct cmt_snapshot *scene, const char *path)
{
    for (uint32_t i = 0; i < scene->module_count; i++)
        if (!strcmp(scene->modules[i].path, path))
            return i;
    *APPEND(scene->modules, scene->module_count) = (struct cmt_module){path, ""};
    return (uint32_t)scene->module_count - 1;
}

static struct cmt_frame parse_frame(struct cmt_snapshot *scene, const char *text)
{
    size_t length = strcspn(text, strchr(text, '!') ? "!" : ":");
    const char *path = cmt_arena_printf(&scene_arena, "%.*s", (int)length, text);
    const char *rest = text + length + 1;

    if (text[length] == '!')
        return (struct cmt_frame){.function = *rest ? rest : NULL,
                                  .module = module_named(scene, path)};
    return (struct cmt_frame){CMT_LANGUAGE_PYTHON,
                              strchr(rest, ':') + 1,
                              path,
                              (uint32_t)strtoul(rest, NULL, 10),
                              CMT_NONE,
                              0};
}

uint32_t scene_stack(struct cmt_snapshot *scene, const char *const *frames)
{
    uint32_t stack = CMT_STACK_EMPTY;

    for (; *frames; frames++) {
        struct cmt_frame frame = parse_frame(scene, *frames);

        *APPEND(scene->frames, scene->frame_count) = frame;
        *APPEND(scene->stacks, scene->stack_count) =
            (struct cmt_stack){stack, (uint32_t)scene->frame_count - 1};
        stack = (uint32_t)scene->stack_count - 1;
    }
    return stack;
}

/* Returns an address beyond all that are in use. */
static uint64_t take(struct cmt_snapshot *scene, uint32_t device, uint64_t bytes)
{
    uint64_t address = GiB;

    if (scene->block_count) {
        const struct cmt_block *last = &scene->blocks[scene->block_count - 1];

        address = last->address + last->size_bytes;
    }
    if (scene->region_count) {
        const struct cmt_region *last = &scene->regions[scene->region_count - 1];

        address = CMT_MAX(address, last->address + last->size_bytes);
    }
    assert_true(bytes <= scene->devices[device].free_bytes);
    scene->devices[device].free_bytes -= bytes;
    scene->tenants[(size_t)2 * device].bytes += bytes;
    return address + GiB;
}

static void add_block(struct cmt_snapshot *scene, struct cmt_account key, uint64_t address,
                      uint64_t bytes)
{
    struct cmt_account *account =
        scene->account_count ? &scene->accounts[scene->account_count - 1] : NULL;

    if (!account || account->stack != key.stack || account->device != key.device ||
        account->kind != key.kind || account->allocator != key.allocator)
        *(account = APPEND(scene->accounts, scene->account_count)) = key;
    account->live.bytes += bytes;
    account->live.count++;
    account->allocation_count++;
    scene->devices[key.device].peak_bytes += bytes;
    scene->devices[key.device].suballocation_count += key.kind == CMT_BLOCK_SUBALLOCATED;
    *APPEND(scene->blocks, scene->block_count) = (struct cmt_block){
        .address = address, .size_bytes = bytes, .account = (uint32_t)scene->account_count - 1};
}

void scene_plain(struct cmt_snapshot *scene, uint32_t device, uint32_t stack, uint64_t bytes)
{
    add_block(scene,
              (struct cmt_account){.stack = stack, .device = device, .kind = CMT_BLOCK_PLAIN},
              take(scene, device, bytes), bytes);
}

struct cmt_region *scene_region(struct cmt_snapshot *scene, uint32_t device, uint64_t bytes)
{
    uint64_t address = take(scene, device, bytes);
    struct cmt_region *region = APPEND(scene->regions, scene->region_count);

    *region = (struct cmt_region){.device = device,
                                  .address = address,
                                  .size_bytes = bytes,
                                  .allocator = scene_pytorch(scene)};
    return region;
}

void scene_tensor(struct cmt_snapshot *scene, uint32_t stack, uint64_t offset, uint64_t bytes)
{
    const struct cmt_region *region = &scene->regions[scene->region_count - 1];

    add_block(scene,
              (struct cmt_account){.stack = stack,
                                   .device = region->device,
                                   .kind = CMT_BLOCK_SUBALLOCATED,
                                   .allocator = region->allocator},
              region->address + offset, bytes);
}

void scene_whole_tensor(struct cmt_snapshot *scene, uint32_t device, uint32_t stack, uint64_t bytes)
{
    scene_region(scene, device, bytes);
    scene_tensor(scene, stack, 0, bytes);
}

void scene_neighbour(struct cmt_snapshot *scene, uint32_t device, uint32_t pid, uint64_t bytes)
{
    assert_true(bytes <= scene->devices[device].free_bytes);
    scene->devices[device].free_bytes -= bytes;
    scene->devices[device].baseline_free_bytes -= bytes;
    for (unsigned tenancy = 0; pid && tenancy < CMT_TENANCY_OTHER; tenancy++)
        scene_tenant(scene, device, tenancy, pid, bytes);
}

struct cmt_failure *scene_fail(struct cmt_snapshot *scene, uint32_t device, uint32_t stack,
                               enum cmt_block_kind kind, uint64_t bytes)
{
    scene->moment.reason = CMT_REASON_FAILURE;
    scene->failure = (struct cmt_failure){
        .number = ++scene->moment.failure_count,
        .time_ns = scene->moment.time_ns,
        .api = "cudaMalloc",
        .code = 2,
        .operation = CMT_OPERATION_ALLOCATE,
        .kind = kind,
        .device = device,
        .ordinal = device,
        .stack = stack,
        .has_request = true,
        .requested_bytes = bytes,
        .has_driver_request = true,
        .driver_requested_bytes = bytes,
        .reported_by_allocator = kind == CMT_BLOCK_SUBALLOCATED,
        .allocator = kind == CMT_BLOCK_SUBALLOCATED ? scene_pytorch(scene) : 0,
    };
    return &scene->failure;
}

static void assert_valid(const struct cmt_snapshot *scene)
{
    const char *fault = NULL;

    if (cmt_snapshot_check(scene, &fault))
        fail_msg("no tracer would write this: %s", fault);
}

struct cmt_analysis scene_analysis(const struct cmt_snapshot *scene)
{
    struct cmt_analysis analysis;

    assert_valid(scene);
    assert_int_equal(cmt_analysis_run(scene, &scene_arena, &analysis), 0);
    return analysis;
}

struct cmt_job scene_job(struct cmt_snapshot *const *scenes, size_t count, enum cmt_state state)
{
    struct cmt_job_input *inputs =
        checked(CMT_ARENA_NEW(&scene_arena, struct cmt_job_input, count));
    struct cmt_job job;

    for (size_t i = 0; i < count; i++) {
        struct cmt_sighting sighting = {scenes[i], CMT_LIVENESS_ALIVE, CMT_UNKNOWN};

        assert_valid(scenes[i]);
        inputs[i] = (struct cmt_job_input){scenes[i], .fate = cmt_runs_fate(&sighting, 0)};
        if (inputs[i].fate.state != CMT_STATE_FAILED)
            inputs[i].fate.state = state;
    }
    assert_int_equal(cmt_job_join(inputs, count, &scene_arena, &job), 0);
    return job;
}

struct cmt_verdict scene_job_verdict(const struct cmt_job *job)
{
    struct cmt_verdict verdict;

    assert_int_equal(cmt_verdict_reach(job, &scene_arena, &verdict), 0);
    return verdict;
}

struct cmt_verdict scene_verdict(struct cmt_snapshot *scene)
{
    struct cmt_job job = scene_job(&scene, 1, CMT_STATE_VANISHED);

    return scene_job_verdict(&job);
}

const char *scene_lines(const char *const *lines, size_t count)
{
    const char *text = "";

    for (size_t i = 0; i < count; i++)
        text = cmt_arena_printf(&scene_arena, "%s%s\n", text, lines[i]);
    return text;
}

void scene_assert_mention(const char *text, const char *part, bool wanted, const char *file,
                          int line)
{
    if ((strstr(text, part) != NULL) == wanted)
        return;
    print_error("\"%s\" is %s:\n%s\n", part, wanted ? "not in" : "in", text);
    _fail(file, line);
}
