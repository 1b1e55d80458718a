#include "interpose/record/logbook.h"

#include <string.h>

#include "interpose/base/thread.h"
#include "interpose/record/state.h"
#include "lib/base/macros.h"

enum {
    PART_ENTRIES = 16384,
    /* In the head, and again in the ring: room for three steps of the largest models. */
    MOST_PARTS = 40,
    /* Two whole steps show how a third would have gone on, and the first is unlike the others. */
    WHOLE_STEPS = 3,
};

struct part {
    uint64_t first_number;
    uint32_t entry_count;
    uint64_t first_mark; /* of the step that was under way when it began */
    struct cmt_buffer bytes;
};

static CMT_PROCESS_LOCAL struct {
    uint64_t entry_count;
    uint64_t open_mark;
    struct cmt_log_packer open;
    size_t head_count;
    size_t part_count;
    struct part parts[2 * MOST_PARTS + 1];
} book;

static bool is_in_first_steps(uint64_t mark)
{
    return cmt_tracker_step(&cmt_state.tracker, mark) <= WHOLE_STEPS;
}

static bool is_before_last_steps(uint64_t mark)
{
    const struct cmt_tracker *tracker = &cmt_state.tracker;

    return cmt_tracker_step(tracker, mark) + WHOLE_STEPS <
           cmt_tracker_step(tracker, tracker->finder.mark);
}

static bool ring_can_spare_oldest(void)
{
    size_t count = book.part_count - book.head_count;
    const struct part *ring = &book.parts[book.head_count];

    return count > MOST_PARTS || (count > 1 && is_before_last_steps(ring[1].first_mark));
}

static struct part open_part(void)
{
    return (struct part){book.entry_count - book.open.entry_count, book.open.entry_count,
                         book.open_mark, book.open.bytes};
}

static __attribute__((noinline)) void close_part(void)
{
    struct cmt_buffer spare = {0};

    /* Until the steps are settled, any of them may prove to be part of the first. */
    if (book.head_count == book.part_count && book.head_count < MOST_PARTS &&
        (is_in_first_steps(book.open_mark) || cmt_finder_may_restart(&cmt_state.tracker.finder)))
        book.head_count++;
    book.parts[book.part_count++] = open_part();
    while (ring_can_spare_oldest()) {
        struct part *oldest = &book.parts[book.head_count];

        cmt_buffer_release(&spare);
        spare = oldest->bytes;
        memmove(oldest, oldest + 1, (--book.part_count - book.head_count) * sizeof(*oldest));
    }
    book.open = (struct cmt_log_packer){.bytes = {spare.bytes, .capacity = spare.capacity}};
    book.open_mark = cmt_state.tracker.finder.mark;
}

uint32_t cmt_logbook_add(enum cmt_log_kind kind, uint32_t account, uint64_t address,
                         uint64_t size_bytes, uint32_t take_number)
{
    struct cmt_log_entry entry = {
        .address = address,
        .size_bytes = size_bytes,
        .time_ms = cmt_state.now_ns / CMT_MILLISECOND_NS,
        .kind = kind,
        .account = account,
        .partner = kind == CMT_LOG_GIVE ? (uint32_t)book.entry_count - take_number : 0,
    };

    if (CMT_UNLIKELY(book.open.entry_count == PART_ENTRIES))
        close_part();
    cmt_log_pack(&book.open, &entry);
    cmt_state.stopped |= book.open.bytes.failed;
    return (uint32_t)book.entry_count++;
}

void cmt_logbook_copy(struct cmt_snapshot *snapshot)
{
    struct cmt_arena *arena = &snapshot->arena;

    for (size_t i = 0; i <= book.part_count && !cmt_state.stopped; i++) {
        struct part part = i < book.part_count ? book.parts[i] : open_part();

        if (i < book.part_count && !is_in_first_steps(part.first_mark) &&
            is_before_last_steps(i + 1 < book.part_count ? book.parts[i + 1].first_mark
                                                         : book.open_mark))
            continue;
        if (part.entry_count)
            CMT_ARENA_PUSH(
                arena, snapshot->log_parts, snapshot->log_part_count,
                {part.first_number,
                 part.entry_count,
                 {cmt_arena_copy(arena, part.bytes.bytes, part.bytes.size), part.bytes.size}});
    }
}
