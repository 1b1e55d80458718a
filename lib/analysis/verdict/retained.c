/* Memory that the program keeps from earlier work, that does not grow, and that is not used. */
#include <string.h>

#include "lib/analysis/verdict/causes.h"
#include "lib/analysis/verdict/holdings.h"

static const char *name_variable(const struct cmt_inquiry *inquiry, const struct cmt_kept *keeper)
{
    return cmt_arena_printf(inquiry->arena, "%.*s", (int)cmt_holdings_variable_length(keeper),
                            keeper->path);
}

/* "_7", if the path begins with a name that IPython gives to the value of a cell; or NULL. */
static const char *name_cell_output(const struct cmt_inquiry *inquiry,
                                    const struct cmt_kept *keeper)
{
    size_t length = strcspn(keeper->path, ".[");

    if (*keeper->function || !length || strspn(keeper->path, "_0123456789") != length ||
        !cmt_sites_passes_through(&inquiry->analysis->sites, inquiry->stack, "/IPython/"))
        return NULL;
    return cmt_arena_printf(inquiry->arena, "%.*s", (int)length, keeper->path);
}

bool cmt_offer_by_traits(struct cmt_inquiry *inquiry, const struct cmt_stock *holding)
{
    const struct cmt_kept *keeper = holding->keeper;
    const char *output = name_cell_output(inquiry, keeper);
    struct cmt_facts facts = {
        .name = keeper->path, .stack = keeper->stack, .bytes = holding->bytes};

    if (keeper->traits & CMT_KEEPER_UNREACHABLE)
        return cmt_inquiry_advise(inquiry, CMT_ADVICE_COLLECT, &facts);
    if (!(keeper->traits & CMT_KEEPER_EXCEPTION))
        return output && CMT_ADVISE(inquiry, DROP_OUTPUT, .name = output, .stack = keeper->stack,
                                    .bytes = holding->own_bytes);
    facts.stack = inquiry->stack;
    return cmt_inquiry_advise(inquiry,
                              keeper->traits & CMT_KEEPER_BEING_HANDLED ? CMT_ADVICE_LEAVE_EXCEPT
                              : strstr(keeper->path, "sys.last_")       ? CMT_ADVICE_CLEAR_LAST
                                                                  : CMT_ADVICE_CLEAR_EXCEPTION,
                              &facts);
}

static enum cmt_held heaviest_reason(const struct cmt_stock *holdings)
{
    enum cmt_held heaviest = CMT_HELD_EXCEPTION;

    for (enum cmt_held reason = CMT_HELD_EXCEPTION; reason < CMT_HELD_COUNT; reason++)
        if (holdings[reason].bytes > holdings[heaviest].bytes)
            heaviest = reason;
    return heaviest;
}

/* Nothing shows which memory a kernel reads, so only the first three are surely unused. */
struct cmt_suspicion cmt_weigh_retained(const struct cmt_inquiry *inquiry)
{
    struct cmt_stock holdings[CMT_HELD_COUNT], *growing = &holdings[CMT_HELD_GROWING];
    struct cmt_suspicion suspicion = {0};

    cmt_holdings_find(inquiry, holdings);
    for (enum cmt_held reason = CMT_HELD_EXCEPTION; reason < CMT_HELD_COUNT; reason++)
        suspicion.bytes += holdings[reason].bytes;
    /* Where too many calls run at once, those that failed first leave their exceptions. */
    suspicion.is_doubtful = growing->bytes > suspicion.bytes && growing->keeper &&
                            cmt_holdings_is_of_many_calls(growing->keeper);
    suspicion.regardless = heaviest_reason(holdings) <= CMT_HELD_CHECKPOINT;
    suspicion.ceiling = suspicion.regardless ? CMT_CONFIDENCE_HIGH : CMT_CONFIDENCE_MEDIUM;
    return suspicion;
}

static void advise_on_holding(struct cmt_inquiry *inquiry, enum cmt_held reason,
                              const struct cmt_stock *holding)
{
    struct cmt_facts facts = {.name = name_variable(inquiry, holding->keeper),
                              .stack = holding->keeper->stack,
                              .bytes = holding->bytes};

    if (cmt_offer_by_traits(inquiry, holding))
        return;
    if (reason != CMT_HELD_OLD_MODEL)
        facts.bytes = holding->own_bytes;
    if (reason == CMT_HELD_PREVIOUS_STEP)
        cmt_offer_no_grad(inquiry);
    cmt_inquiry_advise(inquiry,
                       reason == CMT_HELD_PREVIOUS_STEP ? CMT_ADVICE_DROP_PREVIOUS
                       : reason == CMT_HELD_OLD_MODEL   ? CMT_ADVICE_DROP_MODEL
                       : reason == CMT_HELD_COPY        ? CMT_ADVICE_COPY_TO_CPU
                                                        : CMT_ADVICE_DROP,
                       &facts);
    if (reason == CMT_HELD_CHECKPOINT)
        cmt_inquiry_advise(inquiry, CMT_ADVICE_LOAD_ON_CPU, &facts);
}

void cmt_offer_release(struct cmt_inquiry *inquiry)
{
    struct cmt_stock holdings[CMT_HELD_COUNT];
    enum cmt_held reason;

    if (inquiry->verdict->cause == CMT_CAUSE_RETAINED)
        return;
    cmt_holdings_find(inquiry, holdings);
    reason = heaviest_reason(holdings);
    if (holdings[reason].keeper &&
        cmt_work_holds(&inquiry->work, holdings[reason].bytes, CMT_WORK_NOTICEABLE))
        advise_on_holding(inquiry, reason, &holdings[reason]);
}

void cmt_explain_retained(struct cmt_inquiry *inquiry, uint64_t bytes)
{
    static const enum cmt_sentence summaries[CMT_HELD_COUNT] = {
        [CMT_HELD_EXCEPTION] = CMT_SAY_EXCEPTION_KEEPS,
        [CMT_HELD_GARBAGE] = CMT_SAY_GARBAGE,
        [CMT_HELD_CHECKPOINT] = CMT_SAY_COPY_KEPT,
        [CMT_HELD_COPY] = CMT_SAY_COPY_KEPT,
        [CMT_HELD_OLD_MODEL] = CMT_SAY_OLD_MODEL,
        [CMT_HELD_PREVIOUS_STEP] = CMT_SAY_PREVIOUS_STEP,
    };
    struct cmt_stock holdings[CMT_HELD_COUNT];
    const struct cmt_kept *keeper;
    enum cmt_held reason;

    (void)bytes;
    cmt_holdings_find(inquiry, holdings);
    reason = heaviest_reason(holdings);
    if (!(keeper = holdings[reason].keeper))
        return;
    inquiry->verdict->summary = cmt_inquiry_words(
        inquiry, summaries[reason],
        CMT_FACTS(.name = reason == CMT_HELD_PREVIOUS_STEP || reason == CMT_HELD_GARBAGE
                              ? cmt_holdings_name_keeper(inquiry, keeper)
                              : name_variable(inquiry, keeper),
                  .bytes = holdings[reason].bytes));
    CMT_SHOW(inquiry, KEPT_FROM, .name = cmt_holdings_name_keeper(inquiry, keeper),
             .bytes = keeper->amount.bytes, .count = keeper->amount.count, .stack = keeper->stack);
    advise_on_holding(inquiry, reason, &holdings[reason]);
    cmt_offer_less_work(inquiry);
}
