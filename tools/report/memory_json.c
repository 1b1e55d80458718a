/* A process's memory in `report --json`: its GPUs, owners and keepers. */
#include "lib/analysis/job/relations.h"
#include "lib/analysis/memory/tensors.h"
#include "lib/base/macros.h"
#include "tools/render/contents.h"
#include "tools/render/spaces.h"
#include "tools/report/json_subject.h"

json_t *cmt_memory_shape_json(const struct cmt_snapshot *snapshot, uint32_t shape)
{
    uint64_t sizes[CMT_TENSOR_MAX_DIMENSIONS];
    json_t *array = shape ? json_array() : json_null();
    size_t count = shape ? cmt_tensors_sizes(&snapshot->shapes[shape], sizes) : 0;

    for (size_t i = 0; i < count; i++)
        cmt_json_append(array, cmt_json_size(sizes[i]));
    return array;
}

static json_t *kinds_json(struct cmt_json_subject *subject, uint32_t device, bool peak)
{
    struct cmt_by_kind sums =
        cmt_contents_of_device(&subject->process->analysis, device, peak, &subject->arena);

    return cmt_json_kinds(sums.bytes);
}

/* clang-format off */

static json_t *ledger_json(const struct cmt_ledger *ledger)
{
    json_t *object = json_object();
    int64_t bytes;

    for (enum cmt_ledger_row row = 0; row < CMT_ROW_COUNT; row++)
        cmt_json_set(object, cmt_ledger_rows[row].key,
            cmt_ledger_row(ledger, row, &bytes) ? json_integer(bytes) : json_null());
    return object;
}

static json_t *holes_json(const struct cmt_fragmentation *holes)
{
    return json_pack("{so so so}",
        "largest_hole_bytes", cmt_json_size(holes->largest_hole_bytes),
        "region_bytes", cmt_json_size(holes->region_bytes),
        "idle_bytes", cmt_json_size(holes->idle_bytes));
}

static json_t *fragmentation_json(struct cmt_json_subject *subject,
                                  const struct cmt_fragmentation *holes)
{
    json_t *pins = json_array();

    for (size_t i = 0; !subject->view->brief && i < holes->pin_count; i++) {
        const struct cmt_pin *pin = &holes->pins[i];

        cmt_json_append(pins, cmt_json_with_stack(subject, pin->stack, json_pack(
            "{so so so so so so}",
            "allocator", cmt_json_text(cmt_contents_allocator(subject->snapshot, pin->allocator)),
            "bytes", cmt_json_size(pin->bytes),
            "count", cmt_json_size(pin->count),
            "held_bytes", cmt_json_size(pin->held_bytes),
            "region_count", cmt_json_size(pin->region_count),
            "age_seconds", cmt_json_seconds(pin->age_ns))));
    }
    return cmt_json_merge(holes_json(holes), json_pack("{so}", "pins", pins));
}

static json_t *allocators_json(struct cmt_json_subject *subject, uint32_t device)
{
    const struct cmt_snapshot *snapshot = subject->snapshot;
    const struct cmt_fragmentation *parts =
        cmt_spaces_by_allocator(&subject->process->analysis, device, false, &subject->arena);
    json_t *array = json_array();

    for (uint32_t i = 0; i < snapshot->allocator_count; i++) {
        const char *parent = cmt_contents_allocator(snapshot, snapshot->allocators[i].parent);

        if (parts[i].map_count)
            cmt_json_append(array, cmt_json_merge(json_pack("{so so}",
                "name", cmt_json_text(snapshot->allocators[i].name),
                "parent", cmt_json_text(parent)), holes_json(&parts[i])));
    }
    return array;
}

static json_t *neighbours_json(const struct cmt_json_subject *subject, size_t device)
{
    const struct cmt_ledger *ledger = &subject->process->analysis.ledgers[device];
    json_t *array = json_array();

    for (size_t i = 0; i < ledger->neighbour_count; i++) {
        const struct cmt_neighbour *other = &ledger->neighbours[i];
        uint32_t rank = cmt_relations_rank(&subject->report->job, subject->process, device, other);

        cmt_json_append(array, json_pack("{so so so so*}",
            "pid", cmt_json_number(other->pid),
            "name", cmt_json_known_text(other->name),
            "bytes", cmt_json_size(other->bytes),
            "rank", rank == CMT_NONE ? NULL : json_integer(rank)));
    }
    return array;
}

static json_t *device_json(struct cmt_json_subject *subject, size_t index)
{
    const struct cmt_analysis *analysis = &subject->process->analysis;
    const struct cmt_device *device = &subject->snapshot->devices[index];
    const struct cmt_ledger *ledger = &analysis->ledgers[index];

    return json_pack("{so so so so so so so so so so so so so}",
        "ordinal", cmt_json_number(device->ordinal),
        "uuid", cmt_json_known_text(device->uuid),
        "name", cmt_json_known_text(device->name),
        "total_bytes", cmt_json_size(ledger->total_bytes),
        "peak_bytes", cmt_json_size(device->peak_bytes),
        "ledger", ledger_json(ledger),
        "fragmentation", fragmentation_json(subject, &analysis->fragmentation[index]),
        "allocators", allocators_json(subject, (uint32_t)index),
        "driver_pages", fragmentation_json(subject, &analysis->pages[index]),
        "kinds", kinds_json(subject, (uint32_t)index, false),
        "kinds_at_peak",
            subject->view->brief ? json_null() : kinds_json(subject, (uint32_t)index, true),
        "fit", cmt_fit_json(subject, (uint32_t)index),
        "neighbours", neighbours_json(subject, index));
}

static const struct cmt_owners *listed_owners(const struct cmt_json_subject *subject)
{
    return subject->view->owners ? subject->view->owners : &subject->process->analysis.owners;
}

static json_t *owner_json(struct cmt_json_subject *subject, size_t index)
{
    const struct cmt_owner *owner = &listed_owners(subject)->items[index];
    struct cmt_owner_contents contents =
        cmt_contents_of_owner(&subject->process->analysis, owner, subject->view->peak);

    return cmt_json_with_stack(subject, owner->stack, json_pack("{so ss so so so so so so}",
        "allocator", cmt_json_text(contents.allocator),
        "kind", cmt_kind_code(contents.kind),
        "keeper", cmt_json_text(contents.keeper),
        "memory", cmt_json_memory(owner->memory),
        "device", cmt_json_device(subject->snapshot, owner->device),
        "library", cmt_json_text(owner->library->name),
        "bytes", cmt_json_size(owner->amount.bytes),
        "count", cmt_json_size(owner->amount.count)));
}

static json_t *keeper_json(struct cmt_json_subject *subject, size_t index)
{
    const struct cmt_kept *kept = &subject->process->analysis.keepers.items[index];

    return cmt_json_with_stack(subject, kept->stack, json_pack("{so so so ss so so so so so}",
        "path", cmt_json_text(kept->path),
        "function", cmt_json_known_text(kept->function),
        "how", cmt_json_known_text(cmt_contents_how_kept(kept, &subject->arena)),
        "kind", cmt_kind_code(kept->kind),
        "device", cmt_json_device(subject->snapshot, kept->device),
        "bytes", cmt_json_size(kept->amount.bytes),
        "count", cmt_json_size(kept->amount.count),
        "dtype", cmt_json_text(kept->dtype),
        "shape", cmt_memory_shape_json(subject->snapshot, kept->shape)));
}

json_t *cmt_memory_json(struct cmt_json_subject *subject)
{
    const struct cmt_analysis *analysis = &subject->process->analysis;
    size_t top = subject->view->top ? subject->view->top : SIZE_MAX;
    size_t owner_count = CMT_MIN(listed_owners(subject)->count, top);
    size_t keeper_count = subject->view->brief ? 0 : analysis->keepers.count;

    return json_pack("{so so so sb}",
        "devices", cmt_json_list(subject, subject->snapshot->device_count, device_json),
        "owners", cmt_json_list(subject, owner_count, owner_json),
        "keepers", analysis->keepers.walked ? cmt_json_list(subject, keeper_count, keeper_json)
                                            : json_null(),
        "kinds_from_objects", analysis->kinds.from_objects);
}

/* clang-format on */
