/* A device's `fit` in `report --json`. */
#include "tools/render/contents.h"
#include "tools/report/fit_findings.h"
#include "tools/report/json_subject.h"

static json_t *factor_json(struct cmt_fitting_batch batch)
{
    return batch.known ? json_real(batch.factor) : json_null();
}

static json_t *size_json(const struct cmt_fit *fit, struct cmt_fitting_batch batch)
{
    return batch.known && fit->traced_batch ? json_integer(batch.size) : json_null();
}

static json_t *outlook_json(enum cmt_outlook outlook)
{
    return outlook ? json_boolean(outlook == CMT_OUTLOOK_FITS) : json_null();
}

static json_t *owners_json(struct cmt_json_subject *subject,
                           const struct cmt_fit_findings *findings)
{
    json_t *array = json_array();

    for (size_t i = 0; i < findings->owner_count; i++) {
        const struct cmt_fit_owner *one = &findings->owners[i];
        json_t *object = json_pack("{so}", "bytes", cmt_json_size(one->bytes));

        cmt_json_append(array,
                        cmt_json_with_site(subject, one->owner->site, one->owner->via, object));
    }
    return array;
}

/* clang-format off */

static json_t *saving_json(struct cmt_saving saving)
{
    return json_pack("{so so}",
        "saves_bytes", cmt_json_size(saving.bytes),
        "enough", outlook_json(saving.outlook));
}

json_t *cmt_fit_json(struct cmt_json_subject *subject, uint32_t device)
{
    /* Replaying each of a thousand ranks would take minutes. */
    if (subject->view->brief)
        return json_null();

    const struct cmt_fit_findings findings =
        cmt_fit_findings(subject->report, subject->process, device, &subject->arena);
    const struct cmt_fit *fit = &findings.fit;

    if (!fit->found)
        return json_null();
    return json_pack("{so so so sb so so so so so so so so so so so so so}",
        "allocator", cmt_json_text(cmt_contents_allocator(subject->snapshot, fit->allocator)),
        "room_bytes", cmt_json_size(fit->room_bytes),
        "need_bytes", cmt_json_size(fit->need_bytes),
        "need_is_lower_bound", fit->need_is_lower_bound,
        "fixed_bytes", cmt_json_size(fit->fixed_bytes),
        "kinds", cmt_json_kinds(fit->kind_bytes),
        "owners", owners_json(subject, &findings),
        "batch_factor", factor_json(fit->batch),
        "batch_factor_expandable", factor_json(fit->expandable_batch),
        "largest_batch", size_json(fit, fit->batch),
        "largest_batch_expandable", size_json(fit, fit->expandable_batch),
        "obstacle", cmt_json_text(fit->obstacle),
        "finishes_with_expandable", outlook_json(fit->expandable),
        "checkpointing", saving_json(fit->checkpointing),
        "fused_optimizer", saving_json(fit->fused_optimizer),
        "findings", cmt_json_texts(findings.sentences, findings.sentence_count),
        "assumptions", cmt_json_texts(fit->assumptions, fit->assumption_count));
}

/* clang-format on */
