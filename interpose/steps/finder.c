#include "interpose/steps/finder.h"

#include <stddef.h>

#include "lib/base/macros.h"

/* A plain loop before the first call of a model is set-up, unless it is longer than this. */
#define MOST_SETUP_TURNS 4096

/* After a tiny model, the plain code around it needs more room than a few of its steps. */
#define LEAST_PATIENCE_EVENTS 64

static uint64_t step_count(const struct cmt_finder *finder)
{
    return cmt_finder_step(finder, finder->mark);
}

/* What began a step before the first backward pass may have begun only a part of that step. */
static bool opens(const struct cmt_finder *finder, const struct cmt_step_place *place)
{
    return place->opens && (place->opens > CMT_EVIDENCE_MODEL || !finder->most_unrolled);
}

static void set_phase(struct cmt_finder *finder, enum cmt_phase phase)
{
    if (finder->phase != phase)
        finder->changes |= CMT_FINDER_NEW_PHASE;
    finder->phase = phase;
}

static void begin_pass(struct cmt_finder *finder)
{
    finder->pass++;
    finder->call_count = 0;
    finder->last_call = NULL;
    finder->input = NULL;
    finder->has_backward = finder->has_optimized = finder->has_rebuilt = false;
    set_phase(finder, CMT_PHASE_FORWARD);
}

static void begin_steps(struct cmt_finder *finder, uint64_t count)
{
    finder->mark += count;
    finder->changes |= CMT_FINDER_NEW_STEP | CMT_FINDER_NEW_PHASE;
    finder->unrolled_count = 0;
    begin_pass(finder);
}

/* A step that `opener` begins by what it is, not as a turn of a plain loop. */
static void begin_step(struct cmt_finder *finder, struct cmt_step_place *opener)
{
    if (opener->forward_part <= finder->first_part)
        finder->loop_mark = finder->mark + 1;
    opener->opens = finder->evidence;
    finder->previous_first_part = finder->first_part;
    finder->first_part = ++finder->part;
    finder->most_events = CMT_MAX(finder->most_events, finder->event_count);
    finder->event_count = 0;
    begin_steps(finder, 1);
}

static void restart_as_setup(struct cmt_finder *finder)
{
    if (step_count(finder))
        finder->changes |= CMT_FINDER_RESTARTED;
    finder->setup_mark = finder->mark;
    finder->merged_count = 0;
    finder->loop_mark = 0;
}

/* Stronger evidence has come, by which all the steps so far were parts of the first. */
static void raise_evidence(struct cmt_finder *finder, enum cmt_evidence evidence)
{
    uint64_t count = step_count(finder);

    if (finder->evidence <= CMT_EVIDENCE_LOOP) {
        if (count <= MOST_SETUP_TURNS)
            restart_as_setup(finder);
        begin_steps(finder, 1);
        finder->event_count = 0;
    } else if (count > 1 && count <= CMT_MOST_INNER_TURNS) {
        if (finder->evidence == CMT_EVIDENCE_MODEL)
            finder->unrolled_count = count - 1;
        finder->merged_count += count - 1;
        finder->first_part = finder->previous_first_part = finder->loop_mark = 0;
        finder->changes |= CMT_FINDER_RESTARTED;
    }
    finder->evidence = evidence;
}

static void note_strong_event(struct cmt_finder *finder, enum cmt_evidence evidence)
{
    if (CMT_UNLIKELY(finder->evidence < evidence))
        raise_evidence(finder, evidence);
    finder->event_count += finder->plain_count + 1;
    finder->plain_count = 0;
    finder->loop.run.head = NULL;
}

static void see_backward(struct cmt_finder *finder)
{
    note_strong_event(finder, CMT_EVIDENCE_BACKWARD);
    if (finder->phase == CMT_PHASE_BACKWARD)
        return;
    for (uint32_t i = 0; i < finder->call_count; i++)
        finder->calls[i].first->trains = true;
    finder->most_unrolled = CMT_MAX(finder->most_unrolled, finder->unrolled_count);
    finder->last_unrolled = finder->unrolled_count;
    finder->recurrent_call = finder->calls[0].call;
    finder->unrolled_count = 0;
    finder->part++;
    finder->backward_count++;
    finder->accumulated_count++;
    finder->has_backward = true;
    finder->has_optimized = false;
    set_phase(finder, CMT_PHASE_BACKWARD);
}

static void see_optimizer(struct cmt_finder *finder)
{
    note_strong_event(finder, CMT_EVIDENCE_OPTIMIZER);
    finder->most_accumulated = CMT_MAX(finder->most_accumulated, finder->accumulated_count);
    finder->accumulated_count = 0;
    finder->has_optimized = true;
    set_phase(finder, CMT_PHASE_OPTIMIZER);
}

/*
 * After a backward pass come clipping, logging, and perhaps a second model. The next pass begins
 * with what began this one, or with a model that the step before did not call.
 */
static void follow_backward(struct cmt_finder *finder, struct cmt_step_place *place)
{
    bool again = place->forward_part > finder->first_part && place->forward_part <= finder->part;
    bool is_other_loop =
        place->call && step_count(finder) > 1 && place->forward_part <= finder->previous_first_part;

    if (!again && !is_other_loop && !opens(finder, place))
        return;
    if (finder->has_optimized ||
        finder->accumulated_count > CMT_PATIENCE_TURNS * finder->most_accumulated)
        begin_step(finder, place);
    else
        begin_pass(finder);
}

/*
 * A recurrent cell is called many times for one backward pass, and its first call may begin at a
 * place of its own. The longer its last sequence, the surer that is. Other calls are steps.
 */
static void call_again(struct cmt_finder *finder, struct cmt_step_place *first,
                       struct cmt_step_place *place)
{
    uint64_t sequence = first->call == finder->recurrent_call ? finder->last_unrolled : 0;
    uint64_t most = first->trains || sequence ? finder->most_unrolled : 0;

    if (finder->unrolled_count < CMT_MAX(CMT_PATIENCE_TURNS * most, sequence * sequence)) {
        finder->unrolled_count++;
        begin_pass(finder);
        return;
    }
    /* From now on a step begins with its input. */
    if (finder->input && finder->input->order < first->order)
        finder->input->opens = finder->evidence;
    first->trains = false;
    finder->last_unrolled = 0;
    begin_step(finder, place);
}

static struct cmt_finder_call *find_call(struct cmt_finder *finder, uint32_t call)
{
    for (uint32_t i = 0; i < finder->call_count; i++)
        if (finder->calls[i].call == call)
            return &finder->calls[i];
    return NULL;
}

/*
 * Whether a call is beginning anew. Its first allocation may never come again, as when it fills a
 * cache, so any of its first layer's will do once that layer has been left.
 */
static bool enters_again(struct cmt_finder *finder, struct cmt_finder_call *call,
                         struct cmt_step_place *place, uint64_t instance)
{
    if (place == call->first && finder->has_rebuilt)
        return true;
    /* If layers cannot be told apart, only work outside the model shows that a call has ended. */
    if (!instance && !call->instance)
        return place == call->first && call->has_left;
    /* A block of no layer, such as one that cuBLAS takes at its first use, ends no layer. */
    if (!instance)
        return false;
    if (instance != call->instance) {
        call->has_left = true;
        if (call != finder->last_call)
            for (struct cmt_finder_call *later = call + 1;
                 later < finder->calls + finder->call_count; later++)
                later->amid_layers = true;
        return false;
    }
    if (place->entry_pass != finder->pass) {
        if (!call->has_left)
            place->entry_pass = finder->pass;
        return false;
    }
    if (place != call->first && !call->has_left)
        return false;
    if (!call->amid_layers)
        return true;
    call->amid_layers = call->has_left = false;
    return false;
}

static void leave_call(struct cmt_finder *finder)
{
    if (finder->last_call)
        finder->last_call->has_left = true;
    finder->last_call = NULL;
}

static void see_model(struct cmt_finder *finder, struct cmt_step_place *place, uint64_t instance)
{
    struct cmt_finder_call *call = finder->last_call;

    note_strong_event(finder, CMT_EVIDENCE_MODEL);
    set_phase(finder, CMT_PHASE_FORWARD);
    if (!call || call->call != place->call) {
        leave_call(finder);
        call = find_call(finder, place->call);
    }
    /* What a library takes from the driver, such as a workspace, does not name its layer. */
    if (call && !call->instance && instance) {
        *call = (struct cmt_finder_call){.call = place->call, .instance = instance, .first = place};
        place->entry_pass = finder->pass;
    } else if (call && enters_again(finder, call, place, instance)) {
        call_again(finder, call->first, place);
        call = NULL;
    }
    if (!call && finder->call_count < CMT_FINDER_CALLS) {
        call = &finder->calls[finder->call_count++];
        *call = (struct cmt_finder_call){.call = place->call, .instance = instance, .first = place};
        place->entry_pass = finder->pass;
    }
    finder->last_call = call;
    finder->input = NULL;
    finder->has_rebuilt = false;
}

/* Once there has been a model, a plain loop counts only if it goes on for several of its steps. */
static void see_plain(struct cmt_finder *finder, struct cmt_loop_place *place, uint64_t size_bytes,
                      uint64_t held_count)
{
    bool has_model = finder->evidence > CMT_EVIDENCE_LOOP;
    uint64_t longest = CMT_MAX(finder->most_events, finder->event_count);

    if (has_model &&
        ++finder->plain_count <= CMT_MAX(CMT_PATIENCE_TURNS * longest, LEAST_PATIENCE_EVENTS)) {
        finder->loop.held_bytes += size_bytes;
        return;
    }

    struct cmt_turn turn = cmt_loop_visit(&finder->loop, place, size_bytes, held_count);

    if (!turn.count)
        return;
    if (has_model && !cmt_loop_has_steps(&finder->loop))
        return;
    if (turn.restarts && !has_model)
        restart_as_setup(finder);
    else if (turn.restarts || turn.switches)
        finder->loop_mark = finder->mark + 1;
    finder->evidence = CMT_MAX(finder->evidence, CMT_EVIDENCE_LOOP);
    begin_steps(finder, turn.count);
}

static void see_forward(struct cmt_finder *finder, struct cmt_step_place *place, uint64_t instance,
                        uint64_t size_bytes, uint64_t held_count)
{
    if (finder->has_backward)
        follow_backward(finder, place);
    else if (opens(finder, place) && finder->call_count && !find_call(finder, place->call))
        call_again(finder, finder->calls[0].first, place);
    if (place->call) {
        finder->loop.held_bytes += size_bytes;
        see_model(finder, place, instance);
    } else {
        leave_call(finder);
        if (!finder->input && place->forward_part)
            finder->input = place;
        see_plain(finder, &place->loop, size_bytes, held_count);
    }
    if (finder->phase <= CMT_PHASE_FORWARD)
        place->forward_part = finder->part + 1;
}

unsigned cmt_finder_take(struct cmt_finder *finder, struct cmt_step_place *place, uint64_t instance,
                         uint64_t size_bytes, uint64_t held_count)
{
    finder->changes = 0;
    if (CMT_UNLIKELY(!place->order))
        place->order = ++finder->place_count;
    if (place->activity == CMT_ACTIVITY_BACKWARD) {
        see_backward(finder);
    } else if (place->activity == CMT_ACTIVITY_OPTIMIZER && finder->has_backward) {
        see_optimizer(finder);
    } else if (place->activity == CMT_ACTIVITY_SETUP) {
        finder->has_rebuilt = true;
        finder->loop.layer_count = CMT_MAX(finder->loop.layer_count, held_count + 1);
    } else {
        see_forward(finder, place, instance, size_bytes, held_count);
        return finder->changes;
    }
    finder->loop.held_bytes += size_bytes;
    return finder->changes;
}

unsigned cmt_finder_launch(struct cmt_finder *finder, uint32_t stack, enum cmt_activity activity)
{
    struct cmt_finder_launch *launch = &finder->launches[stack % CMT_FINDER_LAUNCHES];

    finder->changes = 0;
    /* An optimizer that works in place shows itself in no other way. */
    if (activity == CMT_ACTIVITY_OPTIMIZER && finder->has_backward)
        see_optimizer(finder);
    if (activity != CMT_ACTIVITY_PLAIN)
        return finder->changes;
    if (launch->stack != stack) {
        if (&launch->place == finder->loop.run.head)
            return 0;
        *launch = (struct cmt_finder_launch){stack, {.launches = true}};
    }
    see_plain(finder, &launch->place, 0, 0);
    return finder->changes;
}

enum cmt_evidence cmt_finder_evidence(const struct cmt_finder *finder)
{
    if (finder->evidence == CMT_EVIDENCE_LOOP && !cmt_loop_has_steps(&finder->loop))
        return CMT_EVIDENCE_NONE;
    return finder->evidence;
}

bool cmt_finder_may_restart(const struct cmt_finder *finder)
{
    if (finder->evidence <= CMT_EVIDENCE_LOOP)
        return step_count(finder) <= MOST_SETUP_TURNS;
    return finder->evidence < CMT_EVIDENCE_OPTIMIZER && step_count(finder) <= CMT_MOST_INNER_TURNS;
}
