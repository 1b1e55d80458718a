#include "lib/analysis/memory/tensors.h"
#include "lib/base/macros.h"
#include "lib/snapshot/codes.h"
#include "tools/render/contents.h"
#include "tools/render/json.h"
#include "tools/render/words.h"
#include "tools/report/json_subject.h"
#include "tools/symbols/demangle.h"

/* A request of 2^63 bytes or more comes out as the negative number that it probably was. */
static json_t *request_json(bool known, uint64_t bytes)
{
    return known ? json_integer((json_int_t)bytes) : json_null();
}

/* clang-format off */

static json_t *tensor_json(struct cmt_json_subject *subject, const struct cmt_failure *failure)
{
    struct cmt_tensor tensor = cmt_tensors_describe(subject->snapshot, &failure->description,
                                                    failure->stack, &subject->arena);

    if (!tensor.dtype && !tensor.module && !tensor.module_class)
        return json_null();
    return json_pack("{so so so so so so}",
        "dtype", cmt_json_text(tensor.dtype),
        "shape", cmt_memory_shape_json(subject->snapshot, failure->description.shape),
        "operator", cmt_json_text(tensor.operator_name),
        "module", cmt_json_text(tensor.module),
        "module_class", cmt_json_text(tensor.module_class),
        "forward_site", cmt_json_frame(&subject->frames,
                                       subject->sites->origins[tensor.forward_stack].site));
}

static json_t *failure_json(struct cmt_json_subject *subject)
{
    const struct cmt_failure *failure = &subject->snapshot->failure;

    if (!failure->number)
        return json_null();
    return cmt_json_with_stack(subject, failure->stack, json_pack(
        "{so so ss so so so so sb so so so so sb so so}",
        "api", cmt_json_text(failure->api),
        "code", json_integer(failure->code),
        "error", cmt_code_name(failure->code),
        "memory", cmt_json_memory(failure->memory),
        "device", failure->device == CMT_NONE ? cmt_json_number(failure->ordinal)
                                              : cmt_json_device(subject->snapshot, failure->device),
        "requested_bytes", request_json(failure->has_request, failure->requested_bytes),
        "driver_requested_bytes",
            request_json(failure->has_driver_request, failure->driver_requested_bytes),
        "recovered", subject->process->fate.recovered,
        "repeats", cmt_json_size(failure->repeat_count),
        "allocator", cmt_json_text(cmt_contents_allocator(subject->snapshot, failure->allocator)),
        "tensor", tensor_json(subject, failure),
        "seconds", cmt_json_seconds(failure->time_ns),
        "state_is_later", failure->state_is_later,
        "kernel", cmt_json_text(failure->kernel),
        "local_bytes", cmt_json_size(failure->local_bytes ? failure->local_bytes : CMT_UNKNOWN)));
}

static json_t *context_json(struct cmt_json_subject *subject, size_t index)
{
    const struct cmt_context *context = &subject->snapshot->contexts[index];

    return cmt_json_with_stack(subject, context->stack, json_pack("{so sb sb}",
        "device", cmt_json_device(subject->snapshot, context->device),
        "primary", context->primary,
        "live", context->live));
}

static json_t *launch_json(struct cmt_json_subject *subject, size_t index)
{
    const struct cmt_launch *launch = &subject->snapshot->launches[index];

    return cmt_json_with_stack(subject, launch->stack, json_pack("{so so so so sb so}",
        "device", cmt_json_device(subject->snapshot, launch->device),
        "stream", cmt_json_address(launch->stream),
        "kernel", cmt_json_symbol(launch->kernel),
        "kernel_name", cmt_json_text(cmt_demangle_brief(&subject->arena, launch->kernel)),
        "graph", launch->graph,
        "seconds", cmt_json_seconds(launch->time_ns)));
}

static json_t *invalid_free_json(struct cmt_json_subject *subject, size_t index)
{
    const struct cmt_invalid_free *call = &subject->snapshot->invalid_frees[index];

    return cmt_json_with_stack(subject, call->stack, json_pack("{ss ss so so so so so so}",
        "kind", cmt_words_invalid_free(call->kind)->name,
        "meaning", cmt_words_invalid_free(call->kind)->meaning,
        "api", cmt_json_text(call->api),
        "code", json_integer(call->code),
        "address", cmt_json_address(call->address),
        "count", cmt_json_size(call->count),
        "allocation_stack", cmt_json_whole_stack(subject, call->allocation_stack),
        "earlier_free_stack", cmt_json_whole_stack(subject, call->earlier_free_stack)));
}

static json_t *opener_json(struct cmt_json_subject *subject, size_t index)
{
    const struct cmt_opener *opener = &subject->snapshot->openers[index];

    return json_pack("{so so so so}",
        "pid", cmt_json_number(opener->pid),
        "parent_pid", cmt_json_number(opener->parent_pid),
        "name", cmt_json_known_text(opener->name),
        "path", cmt_json_text(opener->path));
}

static json_t *host_json(const struct cmt_host *host)
{
    return json_pack("{so so so so so so so so}",
        "total_bytes", cmt_json_size(host->total_bytes),
        "available_bytes", cmt_json_size(host->available_bytes),
        "resident_bytes", cmt_json_size(host->resident_bytes),
        "virtual_bytes", cmt_json_size(host->virtual_bytes),
        "address_limit_bytes", cmt_json_size(host->address_limit_bytes),
        "lock_limit_bytes", cmt_json_size(host->lock_limit_bytes),
        "cgroup_limit_bytes", cmt_json_size(host->cgroup_limit_bytes),
        "cgroup_used_bytes", cmt_json_size(host->cgroup_used_bytes));
}

static json_t *outlier_json(struct cmt_json_subject *subject, size_t index)
{
    const struct cmt_outlier *outlier = &subject->process->outliers[index];

    return cmt_json_with_site(subject, outlier->site, outlier->via, json_pack("{so so}",
        "bytes", cmt_json_size(outlier->bytes),
        "median_bytes", cmt_json_size(outlier->median_bytes)));
}

static json_t *strays_json(struct cmt_json_subject *subject)
{
    const struct cmt_job *job = &subject->report->job;
    json_t *array = json_array();

    for (size_t i = 0; i < job->stray_count; i++)
        if (job->processes[job->strays[i].process].input == subject->process->input)
            cmt_json_append(array, cmt_json_with_stack(subject, job->strays[i].stack, json_pack(
                "{so so}", "device", cmt_json_device(subject->snapshot, job->strays[i].device),
                "bytes", cmt_json_size(job->strays[i].bytes))));
    return array;
}

static json_t *describe(struct cmt_json_subject *subject)
{
    const struct cmt_job_process *process = subject->process;
    const struct cmt_snapshot *snapshot = subject->snapshot;

    return json_pack("{so so so so so so ss so so so ss so sb so so so so so so so so so}",
        "name", cmt_json_text(cmt_job_process_name(process, &subject->arena)),
        "pid", cmt_json_number(snapshot->process.pid),
        "host", cmt_json_known_text(snapshot->process.host),
        "rank", cmt_json_number(snapshot->process.rank),
        "command", cmt_json_known_text(snapshot->process.command),
        "dump", cmt_json_text(subject->report->paths[process->input]),
        "reason", cmt_words_reason(snapshot->moment.reason),
        "label", cmt_json_known_text(snapshot->moment.label),
        "dump_time", cmt_json_seconds(snapshot->process.started_unix_ns + snapshot->moment.time_ns),
        "last_seen_time", cmt_json_seconds(process->fate.last_seen_unix_ns),
        "state", cmt_state_name(process->fate.state),
        "exit_status", cmt_json_number(process->fate.exit_status),
        "fallout", process->fallout,
        "step", snapshot->steps.count ? cmt_json_size(snapshot->steps.count) : json_null(),
        "failure", failure_json(subject),
        "recovered_failures", cmt_json_size(process->fate.recovered_count),
        "retried_failures", cmt_json_size(process->fate.retried_count),
        "invalid_frees", cmt_json_size(process->fate.invalid_free_count),
        "pinned_bytes", cmt_json_size(process->analysis.pinned_bytes),
        "managed_bytes", cmt_json_size(process->analysis.managed_bytes),
        "host_memory", host_json(&snapshot->host),
        "own_device", cmt_json_device(snapshot, process->device));
}

static json_t *lists_json(struct cmt_json_subject *subject)
{
    const struct cmt_analysis *analysis = &subject->process->analysis;
    const struct cmt_snapshot *snapshot = subject->snapshot;
    size_t most = subject->view->brief ? 0 : SIZE_MAX;
    json_t *notes = cmt_json_texts(analysis->notes, analysis->note_count);

    for (size_t i = 0; i < subject->report->note_count; i++)
        cmt_json_append(notes, cmt_json_text(subject->report->notes[i]));
    return json_pack("{so so so so so so so}",
        "outliers", cmt_json_list(subject, subject->process->outlier_count, outlier_json),
        "strays", strays_json(subject),
        "contexts", cmt_json_list(subject, CMT_MIN(snapshot->context_count, most), context_json),
        "launches", cmt_json_list(subject, CMT_MIN(snapshot->launch_count, most), launch_json),
        "invalid_free_calls",
            cmt_json_list(subject, CMT_MIN(snapshot->invalid_free_count, most), invalid_free_json),
        "openers", cmt_json_list(subject, CMT_MIN(snapshot->opener_count, most), opener_json),
        "notes", notes);
}

static json_t *fix_json(const struct cmt_fix *fix)
{
    struct cmt_json_frames frames = {.snapshot = fix->analysis ? fix->analysis->snapshot : NULL};
    json_t *object = json_pack("{ss so so so so so}",
        "code", cmt_fix_code_name(fix->code),
        "text", cmt_json_text(fix->text),
        "effect", cmt_json_text(fix->effect),
        "site", cmt_json_frame(&frames, fix->analysis ? fix->site : CMT_NONE),
        "saves_bytes", cmt_json_size(fix->saves_bytes),
        "enough", fix->enough == CMT_ANSWER_UNKNOWN ? json_null()
                                                    : json_boolean(fix->enough == CMT_ANSWER_YES));

    cmt_json_frames_release(&frames);
    return object;
}

static json_t *verdict_json(const struct cmt_verdict *verdict)
{
    json_t *also = json_array(), *fixes = json_array();

    for (size_t i = 0; i < verdict->also_count; i++)
        cmt_json_append(also, json_string(cmt_cause_name(verdict->also[i])));
    for (size_t i = 0; i < verdict->advice_count; i++)
        cmt_json_append(fixes, fix_json(&verdict->fixes[i]));
    return json_pack("{ss ss so so so so so so}",
        "cause", cmt_cause_name(verdict->cause),
        "confidence", cmt_confidence_name(verdict->confidence),
        "failure", cmt_json_text(verdict->failure),
        "summary", cmt_json_text(verdict->summary),
        "evidence", cmt_json_texts(verdict->evidence, verdict->evidence_count),
        "advice", cmt_json_texts(verdict->advice, verdict->advice_count),
        "fixes", fixes,
        "also", also);
}

static json_t *runs_json(const struct cmt_report *report)
{
    json_t *array = json_array();

    for (size_t i = 0; i < report->catalog.run_count; i++) {
        const struct cmt_run *run = &report->catalog.runs[i];

        cmt_json_append(array, json_pack("{so sb so so so sb}",
            "number", cmt_json_size(i + 1),
            "shown", !report->run || report->run == run,
            "start_time", cmt_json_seconds(run->started_unix_ns),
            "last_seen_time", cmt_json_seconds(run->last_seen_unix_ns),
            "process_count", cmt_json_size(run->member_count),
            "failed", run->failed));
    }
    return array;
}

/* clang-format on */

json_t *cmt_report_process_json(const struct cmt_report *report,
                                const struct cmt_job_process *process,
                                const struct cmt_report_view *view, struct cmt_stack_tree *tree)
{
    const struct cmt_analysis *analysis = &process->analysis;
    struct cmt_json_subject subject = {report,
                                       view,
                                       process,
                                       analysis->snapshot,
                                       &analysis->sites,
                                       tree,
                                       .frames.snapshot = analysis->snapshot};
    json_t *object = describe(&subject);

    cmt_json_merge(object, cmt_memory_json(&subject));
    cmt_json_merge(object, lists_json(&subject));
    cmt_json_frames_release(&subject.frames);
    cmt_arena_release(&subject.arena);
    return object;
}

json_t *cmt_report_json(const struct cmt_report *report, const struct cmt_report_view *view)
{
    json_t *processes = json_array();

    for (size_t i = 0; i < report->job.process_count; i++)
        cmt_json_append(processes,
                        cmt_report_process_json(report, &report->job.processes[i], view, NULL));
    return json_pack("{si so so so so}", "schema", CMT_JSON_SCHEMA, "focus",
                     json_integer(view->focus - report->job.processes), "verdict",
                     verdict_json(&report->verdict), "processes", processes, "runs",
                     runs_json(report));
}
