/* Who holds each GPU's memory, and the managed and pinned memory: by library and by site. */
#include <inttypes.h>

#include "lib/base/macros.h"
#include "lib/base/text.h"
#include "tools/render/contents.h"
#include "tools/render/frame.h"
#include "tools/render/spaces.h"
#include "tools/report/sheet.h"

enum {
    MOST_LIBRARIES = 6,
    FIGURE_COLUMNS = 46, /* about what a row takes before its site */
};

/* One kind of memory on one device, and those who hold it. */
struct place {
    uint32_t memory;
    uint32_t device;
    size_t top;
    uint64_t least_bytes; /* below which it is not worth a section */
    uint32_t *owners;     /* largest first */
    size_t owner_count;
    struct cmt_amount amount;
    const struct cmt_fragmentation *maps; /* for each allocator, if they are to be drawn */
    bool has_libraries;                   /* more than one */
};

static void gather(const struct cmt_sheet *sheet, struct place *place)
{
    const struct cmt_owner *items = sheet->owners->items;

    for (uint32_t i = 0; i < sheet->owners->count; i++) {
        if (items[i].memory != place->memory || items[i].device != place->device)
            continue;
        CMT_ARENA_PUSH(sheet->arena, place->owners, place->owner_count, i);
        place->amount.bytes += items[i].amount.bytes;
        place->amount.count += items[i].amount.count;
        place->has_libraries |= items[i].library != items[place->owners[0]].library;
    }
}

static void print_heading(const struct cmt_sheet *sheet, const struct place *place)
{
    const char *name = cmt_arena_printf(sheet->arena, "%s memory", cmt_words_memory(place->memory));
    const char *when = "";

    if (place->device != CMT_NONE) {
        const struct cmt_device *device = &sheet->snapshot->devices[place->device];

        name = place->memory == CMT_MEMORY_DEVICE
                   ? cmt_arena_printf(sheet->arena, "GPU %" PRIu32, device->ordinal)
                   : cmt_arena_printf(sheet->arena, "%s from GPU %" PRIu32, name, device->ordinal);
        if (sheet->view->peak)
            when = cmt_arena_printf(sheet->arena, " at its peak, %s into the run",
                                    cmt_duration(device->peak_time_ns).text);
    }
    cmt_terminal_heading(sheet->out, "Owners of %s%s: %s in %s block%s", name, when,
                         cmt_size(place->amount.bytes).text,
                         cmt_words_count(place->amount.count).text,
                         cmt_words_plural(place->amount.count));
}

static void print_libraries(const struct cmt_sheet *sheet, const struct place *place)
{
    const char *list = "";
    uint64_t rest_bytes = place->amount.bytes;
    size_t count = 0;

    for (size_t i = 0; i < sheet->owners->library_count && count < MOST_LIBRARIES; i++) {
        const struct cmt_library_share *share = &sheet->owners->libraries[i];

        if (share->memory != place->memory || share->device != place->device)
            continue;
        list =
            cmt_arena_printf(sheet->arena, "%s%s%s %s%s", list, count++ ? ", " : "",
                             share->library->name, cmt_size(share->amount.bytes).text,
                             share->library->opaque ? " (a pool whose blocks are not seen)" : "");
        rest_bytes -= share->amount.bytes;
    }
    cmt_terminal_print(sheet->out, CMT_STYLE_PLAIN, "  By library: ");
    cmt_terminal_wrap(sheet->out, sheet->out->column, CMT_STYLE_PLAIN, "%s%s%s", list,
                      rest_bytes ? ", others " : "", rest_bytes ? cmt_size(rest_bytes).text : "");
}

/* What its blocks are for, where that is known; else its library, if that tells. */
static const char *describe_kind(const struct cmt_sheet *sheet, const struct place *place,
                                 const struct cmt_owner *owner)
{
    struct cmt_owner_contents contents =
        cmt_contents_of_owner(sheet->analysis, owner, sheet->view->peak);

    if (contents.kind != CMT_KIND_OTHER && contents.allocator)
        return contents.is_mixed ? "mixed" : cmt_kind_words(contents.kind);
    if (contents.allocator &&
        sheet->analysis->sites.origins[owner->stack].purpose == CMT_PURPOSE_WORKSPACE)
        return "workspace";
    return place->has_libraries ? owner->library->name : "";
}

static bool has_via(const struct cmt_owner *owner)
{
    return owner->via != CMT_NONE && owner->via != owner->site;
}

static const char *describe_owner(const struct cmt_sheet *sheet, const struct cmt_owner *owner)
{
    return cmt_sites_describe(&sheet->analysis->sites, owner->site, owner->via, sheet->arena);
}

/* Whether site and via are too wide to share a line, in any of the first `count` owners. */
static bool needs_nesting(const struct cmt_sheet *sheet, const struct place *place, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct cmt_owner *owner = &sheet->owners->items[place->owners[i]];
        const char *text = cmt_text_printable(sheet->arena, describe_owner(sheet, owner));

        if (has_via(owner) && FIGURE_COLUMNS + cmt_width(text) > sheet->out->width)
            return true;
    }
    return false;
}

static void add_figures(const struct cmt_sheet *sheet, const struct place *place,
                        struct cmt_table *table, const struct cmt_owner *owner, char letter)
{
    cmt_table_cell(table, cmt_legend_style(letter), "%.1s", &letter);
    CMT_TABLE_ADD(table, cmt_size(owner->amount.bytes).text,
                  cmt_words_share(owner->amount.bytes, place->amount.bytes).text,
                  cmt_words_count(owner->amount.count).text, describe_kind(sheet, place, owner));
}

/* Where there is little room, a via is indented under its site, which is given once for a run. */
static void add_owners(const struct cmt_sheet *sheet, const struct place *place, size_t count,
                       struct cmt_legend *legend, struct cmt_table *table)
{
    bool nests = needs_nesting(sheet, place, count);

    for (size_t i = 0; i < count; i++) {
        const struct cmt_owner *owner = &sheet->owners->items[place->owners[i]];
        bool on_map = legend && place->maps[owner->allocator].map_count;
        bool nested = nests && has_via(owner);

        if (nested && (!i || sheet->owners->items[place->owners[i - 1]].site != owner->site)) {
            cmt_table_skip(table, table->column_count - 1);
            CMT_TABLE_ADD(table, cmt_frame_describe(sheet->snapshot, owner->site, sheet->arena));
        }
        add_figures(sheet, place, table, owner,
                    on_map ? cmt_legend_letter(legend, place->owners[i]) : 0);
        if (nested)
            cmt_table_cell(table, CMT_STYLE_PLAIN, "  via %s",
                           cmt_frame_describe(sheet->snapshot, owner->via, sheet->arena));
        else
            CMT_TABLE_ADD(table, describe_owner(sheet, owner));
    }
}

static void print_sites(const struct cmt_sheet *sheet, const struct place *place,
                        struct cmt_legend *legend)
{
    static const struct cmt_column columns[] = {
        {.heading = ""},
        {"size", .right = true},
        {"", .right = true},
        {"blocks", .right = true},
        {"kind or library", .shrinks = true, .cut = CMT_CUT_END},
        {"site", .shrinks = true, .cut = CMT_CUT_END},
    };
    struct cmt_table table = {sheet->out, columns, .column_count = CMT_COUNT(columns)};
    size_t shown = cmt_sheet_limit(place->owner_count, place->top);
    uint64_t rest_bytes = place->amount.bytes;

    for (size_t i = 0; i < shown; i++)
        rest_bytes -= sheet->owners->items[place->owners[i]].amount.bytes;
    add_owners(sheet, place, shown, legend, &table);
    cmt_table_print(&table);
    if (shown < place->owner_count)
        cmt_terminal_wrap(
            sheet->out, 2, CMT_STYLE_FAINT, "... and %s at %s more site%s; --top 0 lists all",
            cmt_size(rest_bytes).text, cmt_words_count(place->owner_count - shown).text,
            cmt_words_plural(place->owner_count - shown));
    for (size_t i = 0; sheet->view->whole_stacks && i < shown; i++) {
        const struct cmt_owner *owner = &sheet->owners->items[place->owners[i]];

        cmt_terminal_end_line(sheet->out);
        cmt_terminal_wrap(sheet->out, 2, CMT_STYLE_PLAIN, "%s at %s, by its heaviest stack",
                          cmt_size(owner->amount.bytes).text, cmt_sheet_site(sheet, owner->stack));
        cmt_render_stack(sheet->out, &sheet->analysis->sites, owner->stack, 2, true);
    }
}

static void print_place(const struct cmt_sheet *sheet, struct place place, bool in_full)
{
    struct cmt_legend legend = {.next = 'A'};

    in_full = in_full && place.memory == CMT_MEMORY_DEVICE && place.device != CMT_NONE;
    if (in_full && !sheet->view->peak) {
        legend.letters = CMT_ARENA_NEW(sheet->arena, char, sheet->owners->total_count);
        place.maps = cmt_spaces_by_allocator(sheet->analysis, place.device, true, sheet->arena);
    }
    gather(sheet, &place);
    if (in_full)
        cmt_section_contents(sheet, place.device, place.top);
    if (place.owner_count && place.amount.bytes >= place.least_bytes) {
        print_heading(sheet, &place);
        print_libraries(sheet, &place);
        print_sites(sheet, &place, place.maps ? &legend : NULL);
    }
    for (size_t i = 0; place.maps && i < sheet->snapshot->allocator_count; i++)
        if (place.maps[i].map_count)
            cmt_section_map(sheet, place.device, &place.maps[i], place.top, &legend);
}

void cmt_section_owners(const struct cmt_sheet *sheet)
{
    const struct cmt_failure *failure = sheet->failure;
    const struct cmt_report_view *view = sheet->view;
    struct place first = {CMT_MEMORY_DEVICE, sheet->process->device, .top = view->top};

    if (failure && (failure->device != CMT_NONE || failure->memory == CMT_MEMORY_PINNED)) {
        first.memory = failure->memory;
        first.device = failure->memory == CMT_MEMORY_PINNED ? CMT_NONE : failure->device;
    }
    if (!sheet->memory_matters)
        first.top = view->top_elsewhere;
    print_place(sheet, first, sheet->memory_matters);
    for (uint32_t memory = 0; memory < CMT_MEMORY_COUNT; memory++)
        for (uint32_t i = 0; i <= sheet->snapshot->device_count; i++) {
            struct place place = {memory, i < sheet->snapshot->device_count ? i : CMT_NONE,
                                  .top = failure ? view->top_elsewhere : view->top};

            if (place.top != view->top)
                place.least_bytes = CMT_MIB;
            if (place.memory != first.memory || place.device != first.device)
                print_place(sheet, place, place.top == view->top);
        }
}
