/* Memory that this process holds and does not use: in the requester's allocator, or in another. */
#include "lib/analysis/verdict/causes.h"

#define PINS_NAMED 3
#define SMALLEST_PIN_PARTS 10 /* of the largest */
/* With expandable segments, the ends of pages are still idle: this much in real traces. */
#define PAGE_ENDS_BYTES (160 * CMT_MIB)
/* A program may well use a stream for copies and one for communication. */
#define USUAL_STREAMS 3

static bool asked_of_pool(const struct cmt_inquiry *inquiry)
{
    return inquiry->failure->operation == CMT_OPERATION_ALLOCATE &&
           inquiry->failure->kind == CMT_BLOCK_STREAM;
}

static bool captures_graphs(const struct cmt_inquiry *inquiry)
{
    return inquiry->snapshot->steps.warm_up;
}

static uint64_t pool_idle_bytes(const struct cmt_inquiry *inquiry)
{
    return inquiry->device->pool_idle_bytes == CMT_UNKNOWN ? 0 : inquiry->device->pool_idle_bytes;
}

static struct cmt_holes holes_of(const struct cmt_inquiry *inquiry, uint32_t allocator)
{
    return cmt_holes_find(&inquiry->analysis->sites, inquiry->fragmentation, allocator,
                          inquiry->request_bytes);
}

/* What an allocator could have done without, had it been able to give back single pages. */
static uint64_t spare_if_expandable(const struct cmt_inquiry *inquiry, uint32_t allocator)
{
    uint64_t page_bytes = inquiry->analysis->sites.frameworks[allocator]->page_bytes;
    uint64_t idle_bytes = holes_of(inquiry, allocator).idle_bytes, paged_bytes = 0;

    for (size_t i = 0; i < inquiry->fragmentation->map_count; i++) {
        const struct cmt_region_map *map = &inquiry->fragmentation->maps[i];

        /* A hole between two blocks stays unless it has a whole page. One at an end goes. */
        for (size_t j = 0; inquiry->snapshot->regions[map->region].allocator == allocator &&
                           map->size_class == CMT_SIZE_CLASS_LARGE && j < map->span_count;
             j++) {
            uint64_t size_bytes = map->spans[j].size_bytes;
            bool is_remainder =
                j && j + 1 == map->span_count && size_bytes < map->spans[j - 1].size_bytes;

            if (map->spans[j].block == CMT_NONE)
                paged_bytes +=
                    is_remainder ? size_bytes : size_bytes - CMT_MIN(size_bytes, page_bytes);
        }
    }
    return CMT_MIN(paged_bytes,
                   idle_bytes - CMT_MIN(idle_bytes, CMT_MIN(PAGE_ENDS_BYTES, idle_bytes / 4)));
}

/* Without a replay of the step, only whether this one request would have fitted is known. */
static void offer_expandable_segments(struct cmt_inquiry *inquiry, bool even_if_unsure)
{
    uint32_t allocator = inquiry->failure->allocator;
    enum cmt_outlook outlook = inquiry->fit.expandable;

    if (!allocator || inquiry->holes.expandable || outlook == CMT_OUTLOOK_FAILS)
        return;
    if (outlook == CMT_OUTLOOK_FITS ||
        (even_if_unsure && spare_if_expandable(inquiry, allocator) >= inquiry->short_bytes))
        cmt_inquiry_foresee(CMT_ADVISE(inquiry, EXPAND, .allocator = allocator),
                            (struct cmt_saving){0, outlook});
}

void cmt_offer_expandable_segments(struct cmt_inquiry *inquiry)
{
    const struct cmt_fit *fit = &inquiry->fit;
    bool has_room = fit->failed && !fit->need_is_lower_bound && fit->need_bytes < fit->room_bytes;

    /* What has been growing would soon use up the room that they win. */
    if (inquiry->work.has_growing_cache)
        return;
    if (!has_room || cmt_weigh_leak(inquiry).bytes < fit->room_bytes - fit->need_bytes)
        offer_expandable_segments(inquiry, has_room);
}

static void name_pins(struct cmt_inquiry *inquiry, const struct cmt_fragmentation *fragmentation,
                      uint32_t allocator)
{
    uint64_t most_bytes = 0;

    for (size_t i = 0, named = 0; i < fragmentation->pin_count && named < PINS_NAMED; i++) {
        const struct cmt_pin *pin = &fragmentation->pins[i];

        if (pin->allocator != allocator || pin->held_bytes < most_bytes / SMALLEST_PIN_PARTS)
            continue;
        most_bytes = CMT_MAX(most_bytes, pin->held_bytes);
        CMT_SHOW(inquiry, PIN, .count = pin->count, .bytes = pin->bytes, .stack = pin->stack,
                 .other_bytes = pin->held_bytes, .allocator = allocator,
                 .name = pin->count == 1 ? "s" : "");
        named++;
    }
}

static void advise_on_pins(struct cmt_inquiry *inquiry, uint32_t allocator)
{
    for (size_t i = 0; i < inquiry->fragmentation->pin_count; i++) {
        const struct cmt_pin *pin = &inquiry->fragmentation->pins[i];
        const struct cmt_origin *origin = &inquiry->analysis->sites.origins[pin->stack];

        if (pin->allocator != allocator)
            continue;
        /* The user cannot move what a library's layer saves for the backward pass. */
        if (origin->purpose != CMT_PURPOSE_ACTIVATIONS || origin->via == origin->site)
            CMT_ADVISE(inquiry, MOVE_PINS, .stack = pin->stack, .allocator = allocator);
        return;
    }
    CMT_ADVISE(inquiry, STEADY_SIZES, .allocator = allocator);
}

/* Whether no earlier region of that allocator is of the same stream. */
static bool is_first_of_stream(const struct cmt_fragmentation *fragmentation, size_t index)
{
    const struct cmt_region *region = &fragmentation->regions[fragmentation->maps[index].region];

    for (size_t i = index; i-- > 0;) {
        const struct cmt_region *earlier = &fragmentation->regions[fragmentation->maps[i].region];

        if (earlier->allocator == region->allocator && earlier->stream == region->stream)
            return false;
    }
    return true;
}

/* Returns whether most of the idle memory is on side streams, and there are many of them. */
static bool explain_streams(struct cmt_inquiry *inquiry, uint32_t allocator, uint64_t idle_bytes)
{
    const struct cmt_fragmentation *fragmentation = inquiry->fragmentation;
    struct cmt_facts facts = {.allocator = allocator};
    uint64_t most_bytes = 0;

    for (size_t i = 0; i < fragmentation->map_count; i++) {
        const struct cmt_region_map *map = &fragmentation->maps[i];
        const struct cmt_region *region = &fragmentation->regions[map->region];

        if (region->allocator != allocator || !region->stream || region->stream == CMT_UNKNOWN)
            continue;
        facts.bytes += map->idle_bytes;
        facts.count += is_first_of_stream(fragmentation, i);
        facts.stack = map->idle_bytes > most_bytes ? region->stack : facts.stack;
        most_bytes = CMT_MAX(most_bytes, map->idle_bytes);
    }
    if (facts.count <= USUAL_STREAMS || facts.bytes < idle_bytes / 2)
        return false;
    cmt_inquiry_show(inquiry, cmt_inquiry_words(inquiry, CMT_SAY_STRANDED, &facts));
    facts.bytes = 0;
    return cmt_inquiry_advise(inquiry, CMT_ADVICE_REUSE_STREAMS, &facts);
}

struct cmt_suspicion cmt_weigh_fragmentation(const struct cmt_inquiry *inquiry)
{
    /* We cannot see the holes in a pool, or be sure of holes where blocks were left out. */
    if (asked_of_pool(inquiry))
        return (struct cmt_suspicion){.bytes = pool_idle_bytes(inquiry),
                                      .ceiling = CMT_CONFIDENCE_MEDIUM};
    if (!inquiry->failure->allocator)
        return (struct cmt_suspicion){.bytes = cmt_sparse_page_bytes(inquiry),
                                      .ceiling = CMT_CONFIDENCE_MEDIUM};
    /* Holes are not why an arena of a fixed size refuses, if all of them together would not do. */
    if (!inquiry->failure->has_driver_request &&
        inquiry->analysis->sites.frameworks[inquiry->failure->allocator]->keeps_regions &&
        inquiry->holes.idle_bytes < inquiry->request_bytes)
        return (struct cmt_suspicion){0};

    const struct cmt_work *work = &inquiry->work;
    /* A pass that has never finished may go on to save much more than the holes would hold. */
    bool may_outgrow =
        inquiry->fit.need_is_lower_bound && work->saved_bytes > inquiry->holes.idle_bytes;
    bool will_outgrow =
        (may_outgrow && (work->training.needs_no_backward || work->larger.is_outlier)) ||
        (inquiry->fit.need_is_lower_bound && work->yet_to_keep_bytes > inquiry->holes.idle_bytes);

    /* Holes are not the cause if the work would not fit without them, or would outgrow them. */
    return (struct cmt_suspicion){
        .bytes = inquiry->holes.idle_bytes,
        .ceiling = inquiry->fragmentation->partial || may_outgrow ? CMT_CONFIDENCE_MEDIUM
                                                                  : CMT_CONFIDENCE_HIGH,
        .is_doubtful = inquiry->lacking_bytes || will_outgrow ||
                       ((work->has_growing_cache || captures_graphs(inquiry)) &&
                        work->bytes[CMT_KIND_KV_CACHE] > inquiry->holes.idle_bytes),
    };
}

static void explain_holes(struct cmt_inquiry *inquiry, uint64_t bytes)
{
    const struct cmt_holes *holes = &inquiry->holes;
    uint32_t allocator = inquiry->failure->allocator;
    bool forbidden = holes->best_hole_bytes >= inquiry->request_bytes;

    inquiry->verdict->summary = cmt_inquiry_words(
        inquiry, forbidden ? CMT_SAY_HOLES_FORBIDDEN : CMT_SAY_NO_HOLE_FITS,
        CMT_FACTS(.bytes = bytes, .other_bytes = holes->best_hole_bytes, .allocator = allocator));
    if (explain_streams(inquiry, allocator, bytes))
        return;
    if (forbidden)
        CMT_SHOW(inquiry, HOLE_WOULD_FIT, .bytes = holes->best_hole_bytes);
    name_pins(inquiry, inquiry->fragmentation, allocator);
    if (holes->other_class_bytes > bytes / 2)
        CMT_SHOW(inquiry, OTHER_CLASS, .bytes = holes->other_class_bytes, .allocator = allocator);
    CMT_SHOW(inquiry, SHORT_BY, .bytes = inquiry->request_bytes,
             .other_bytes = inquiry->short_bytes);
    /* A region that is empty and still held is a private pool's, which nothing gives back. */
    if ((forbidden || captures_graphs(inquiry)) && holes->releasable_bytes > bytes / 2 &&
        !inquiry->failure->state_is_later) {
        CMT_ADVISE(inquiry, SHARE_POOL, 0);
        return;
    }
    if (inquiry->analysis->sites.frameworks[allocator]->page_bytes && holes->expandable)
        CMT_SHOW(inquiry, EXPANDABLE_ON, 0);
    offer_expandable_segments(inquiry, true);
    if (forbidden)
        CMT_ADVISE(inquiry, ONE_STREAM, .allocator = allocator);
    advise_on_pins(inquiry, allocator);
    if (inquiry->work.batch_bytes)
        cmt_offer_less_work(inquiry);
}

void cmt_explain_fragmentation(struct cmt_inquiry *inquiry, uint64_t bytes)
{
    const struct cmt_fragmentation *pages = &inquiry->analysis->pages[inquiry->failure->device];

    if (asked_of_pool(inquiry)) {
        CMT_SUMMARIZE(inquiry, POOLS_FRAGMENTED, .bytes = bytes);
        CMT_SHOW(inquiry, SHORT_BY, .bytes = inquiry->request_bytes,
                 .other_bytes = inquiry->short_bytes);
        CMT_ADVISE(inquiry, TRIM_POOL, .stack = inquiry->stack);
    } else if (inquiry->failure->allocator) {
        explain_holes(inquiry, bytes);
    } else {
        CMT_SUMMARIZE(inquiry, SPARSE_PAGES, .bytes = bytes);
        name_pins(inquiry, pages, CMT_ALLOCATOR_DRIVER);
        CMT_SHOW(inquiry, SHORT_BY, .bytes = inquiry->request_bytes,
                 .other_bytes = inquiry->short_bytes);
        CMT_ADVISE(inquiry, POOL_SMALL,
                   .stack = pages->pin_count ? pages->pins->stack : inquiry->stack);
    }
}

/* What the requester cannot use. */
struct caches {
    uint64_t idle_bytes; /* in all other allocators */
    uint32_t allocator;  /* the one that has most of that */
    uint64_t reserve_bytes;
    const struct cmt_library_share *arena; /* the largest that we cannot see into, or NULL */
};

static const struct cmt_library *requester(const struct cmt_inquiry *inquiry)
{
    const struct cmt_sites *sites = &inquiry->analysis->sites;

    return inquiry->failure->allocator ? sites->allocator_libraries[inquiry->failure->allocator]
                                       : sites->origins[inquiry->failure->stack].library;
}

static struct caches foreign_caches(const struct cmt_inquiry *inquiry)
{
    const struct cmt_owners *owners = &inquiry->analysis->owners;
    struct caches caches = {.reserve_bytes =
                                inquiry->ledger->reserve_bytes -
                                (asked_of_pool(inquiry) ? pool_idle_bytes(inquiry) : 0)};
    uint64_t most_bytes = 0;

    for (uint32_t i = 1; i < inquiry->snapshot->allocator_count; i++) {
        uint64_t bytes = i == inquiry->failure->allocator ? 0 : holes_of(inquiry, i).idle_bytes;

        caches.idle_bytes += bytes;
        caches.allocator = bytes > most_bytes ? i : caches.allocator;
        most_bytes = CMT_MAX(most_bytes, bytes);
    }
    for (size_t i = owners->library_count; i-- > 0;) {
        const struct cmt_library_share *share = &owners->libraries[i];

        if (share->library->opaque && share->library != requester(inquiry) &&
            share->memory == CMT_MEMORY_DEVICE && share->device == inquiry->failure->device)
            caches.arena = share;
    }
    return caches;
}

struct cmt_suspicion cmt_weigh_idle_cache(const struct cmt_inquiry *inquiry)
{
    struct caches caches = foreign_caches(inquiry);
    uint64_t idle_bytes = caches.idle_bytes + caches.reserve_bytes;
    uint64_t arena_bytes = caches.arena ? caches.arena->amount.bytes : 0;

    return (struct cmt_suspicion){.bytes = idle_bytes + arena_bytes,
                                  .ceiling = arena_bytes > idle_bytes ? CMT_CONFIDENCE_MEDIUM
                                                                      : CMT_CONFIDENCE_HIGH};
}

static void explain_arena(struct cmt_inquiry *inquiry, const struct cmt_library_share *arena,
                          const char *starved)
{
    const struct cmt_library *library = arena->library;

    CMT_SUMMARIZE(inquiry, ARENA_TAKEN, .name = library->name, .bytes = arena->amount.bytes,
                  .detail = starved);
    CMT_SHOW(inquiry, ARENA_HIDDEN, .name = library->name, .bytes = arena->amount.bytes);
    cmt_inquiry_name_owners(inquiry, CMT_MEMORY_DEVICE);
    CMT_ADVISE(inquiry, TAKE_LESS_BY, .name = library->name, .detail = library->release);
    CMT_ADVISE(inquiry, KEEP_OFF_GPU, .name = library->name);
}

static void explain_cache(struct cmt_inquiry *inquiry, uint32_t allocator, const char *starved)
{
    const struct cmt_framework *framework = inquiry->analysis->sites.frameworks[allocator];
    struct cmt_holes holes = holes_of(inquiry, allocator);
    struct cmt_facts facts = {.stack = inquiry->stack, .allocator = allocator};
    /* A framework that has no words for it has no way to give memory back. */
    bool can_empty =
        framework->advice[CMT_ADVICE_EMPTY_CACHE] || !framework->advice[CMT_ADVICE_TAKE_LESS];

    CMT_SUMMARIZE(inquiry, IDLE_IN_CACHE, .bytes = holes.idle_bytes, .allocator = allocator,
                  .name = starved);
    explain_streams(inquiry, allocator, holes.idle_bytes);
    CMT_SHOW(inquiry, COULD_RELEASE, .bytes = can_empty ? holes.releasable_bytes : 0,
             .allocator = allocator);
    if (can_empty && holes.releasable_bytes >= inquiry->short_bytes) {
        facts.bytes = holes.releasable_bytes;
        cmt_inquiry_advise(inquiry, CMT_ADVICE_EMPTY_CACHE, &facts);
    } else if (!framework->page_bytes) {
        cmt_inquiry_advise(inquiry, CMT_ADVICE_TAKE_LESS, &facts);
        CMT_ADVISE(inquiry, KEEP_OFF_GPU, .name = framework->name);
    } else {
        name_pins(inquiry, inquiry->fragmentation, allocator);
        if (!holes.expandable && spare_if_expandable(inquiry, allocator) >= inquiry->short_bytes)
            cmt_inquiry_advise(inquiry, CMT_ADVICE_EXPAND_AND_EMPTY, &facts);
        advise_on_pins(inquiry, allocator);
    }
}

static void explain_reserve(struct cmt_inquiry *inquiry, uint64_t bytes, const char *starved)
{
    uint64_t pool_bytes = asked_of_pool(inquiry) ? 0 : pool_idle_bytes(inquiry);
    uint64_t excess_bytes = CMT_MIN(pool_bytes, inquiry->device->pool_pending_bytes);

    if (pool_bytes < bytes / 2) {
        CMT_SUMMARIZE(inquiry, IDLE_IN_GRAPHS, .bytes = bytes, .name = starved);
        CMT_SHOW(inquiry, UNTIL_TRIMMED, .bytes = bytes - pool_bytes);
        CMT_ADVISE(inquiry, TRIM_GRAPHS, .stack = inquiry->stack, .bytes = bytes - pool_bytes);
        return;
    }
    CMT_SUMMARIZE(inquiry, IDLE_IN_POOLS, .bytes = pool_bytes, .name = starved);
    if (excess_bytes >= inquiry->short_bytes) {
        CMT_SHOW(inquiry, UNSYNCHRONISED, .bytes = excess_bytes);
        CMT_ADVISE(inquiry, SYNCHRONIZE, .stack = inquiry->stack, .bytes = excess_bytes);
        return;
    }
    CMT_SHOW(inquiry, UP_TO_THRESHOLD, .bytes = pool_bytes);
    CMT_ADVISE(inquiry, TRIM_POOL, .stack = inquiry->stack, .bytes = pool_bytes);
    if (excess_bytes < pool_bytes / 2)
        CMT_ADVISE(inquiry, LOWER_THRESHOLD, 0);
}

void cmt_explain_idle_cache(struct cmt_inquiry *inquiry, uint64_t bytes)
{
    const struct cmt_library *library = requester(inquiry);
    struct caches caches = foreign_caches(inquiry);
    bool is_direct = !inquiry->failure->allocator &&
                     (library == inquiry->analysis->sites.allocator_libraries[caches.allocator] ||
                      library == &cmt_library_unknown || library == &cmt_library_python);
    const char *starved = is_direct ? CMT_WORDS(inquiry, DIRECT_CALL, 0) : library->name;

    if (caches.arena && caches.arena->amount.bytes > bytes / 2)
        explain_arena(inquiry, caches.arena, starved);
    else if (caches.idle_bytes >= caches.reserve_bytes)
        explain_cache(inquiry, caches.allocator, starved);
    else
        explain_reserve(inquiry, caches.reserve_bytes, starved);
}
