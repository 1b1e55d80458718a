/* The fragmentation map: one GPU's regions to a common scale, and the pins in them. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "lib/base/macros.h"
#include "lib/base/order.h"
#include "tools/report/sheet.h"

enum {
    SIZE_END = 10, /* the columns at which a row's two figures end, and its picture starts */
    IDLE_END = 20,
    PICTURE_START = 22,
    MOST_CELLS_IN_LINE = 120,
    MOST_LINES = 16, /* few regions are each drawn over several lines, up to this in all */
    MOST_LINES_EACH = 8,
    SPANS_IN_LINE = 24,
    MOST_FULL_REGIONS = 3,
};

#define HOLE '.'
#define REQUEST '='
#define UNLETTERED '#'
#define UNLETTERED_IN_PART '+'

struct map {
    const struct cmt_sheet *sheet;
    const struct cmt_fragmentation *holes;
    uint32_t allocator;
    struct cmt_legend *legend;
    const struct cmt_failure *request; /* that this allocator refused, or NULL */
    const uint32_t *order;             /* of holes->maps, the most idle first */
    size_t shown_count;
    size_t cells_in_line;
    uint64_t cell_bytes;
};

static uint32_t owner_of(const struct cmt_sheet *sheet, uint32_t block)
{
    return sheet->owners->of_account[sheet->snapshot->blocks[block].account];
}

static const struct cmt_region *region_of(const struct map *map, size_t index)
{
    return &map->holes->regions[map->holes->maps[index].region];
}

static int by_idleness(const void *context, uint32_t a, uint32_t b)
{
    const struct map *map = context;
    int order = CMT_COMPARE(map->holes->maps[b].idle_bytes, map->holes->maps[a].idle_bytes);

    return order ? order
                 : CMT_COMPARE(region_of(map, b)->size_bytes, region_of(map, a)->size_bytes);
}

static uint64_t divide_up(uint64_t dividend, uint64_t divisor)
{
    return dividend / divisor + (dividend % divisor != 0);
}

static size_t count_lines(const struct map *map, uint64_t line_bytes)
{
    size_t count = 0;

    for (size_t i = 0; i < map->shown_count; i++)
        count += divide_up(region_of(map, map->order[i])->size_bytes, line_bytes);
    return count;
}

static void choose_scale(struct map *map)
{
    uint64_t largest = 1;
    size_t lines_each = MOST_LINES_EACH;

    for (size_t i = 0; i < map->shown_count; i++)
        largest = CMT_MAX(largest, region_of(map, map->order[i])->size_bytes);

    uint64_t request = map->request ? CMT_MIN(map->request->requested_bytes, 4 * largest) : 0;
    const struct cmt_region_map *first = &map->holes->maps[map->order[0]];

    /* More lines show nothing more of a region that is full, or has few spans. */
    lines_each = CMT_MIN(lines_each, first->idle_bytes ? 1 + first->span_count / SPANS_IN_LINE : 1);
    while (lines_each > 1 && count_lines(map, divide_up(largest, lines_each)) > MOST_LINES)
        lines_each--;
    map->cell_bytes =
        divide_up(CMT_MAX(divide_up(largest, lines_each), request), map->cells_in_line);
}

/* Any live byte shows, since one small block is all that it takes to pin a region. */
static char draw_cell(const struct map *map, const struct cmt_region_map *region, size_t *next_span,
                      uint64_t start, uint64_t end)
{
    uint64_t live_bytes = 0;
    uint64_t most_bytes = 0;
    char letter = 0;

    for (; *next_span < region->span_count; ++*next_span) {
        const struct cmt_span *span = &region->spans[*next_span];
        uint64_t span_end = span->offset_bytes + span->size_bytes;
        uint64_t bytes = CMT_MIN(span_end, end) - CMT_MIN(CMT_MAX(span->offset_bytes, start), end);

        if (span->block != CMT_NONE) {
            live_bytes += bytes;
            if (bytes > most_bytes)
                letter = map->legend->letters[owner_of(map->sheet, span->block)];
            most_bytes = CMT_MAX(most_bytes, bytes);
        }
        if (span_end > end)
            break;
    }
    if (!live_bytes)
        return HOLE;
    if (live_bytes <= (end - start) / 2)
        return letter ? (char)tolower(letter) : UNLETTERED_IN_PART;
    return letter ? letter : UNLETTERED;
}

static void print_cells(const struct map *map, const char *cells)
{
    struct cmt_terminal *out = map->sheet->out;

    cmt_terminal_pad(out, PICTURE_START);
    for (size_t length; *cells; cells += length) {
        enum cmt_style style = *cells == REQUEST ? CMT_STYLE_BAD
                               : *cells == HOLE  ? CMT_STYLE_FAINT
                               : isalpha(*cells) ? cmt_legend_style((char)toupper(*cells))
                                                 : CMT_STYLE_PLAIN;

        length = strspn(cells, (char[]){*cells, '\0'});
        cmt_terminal_print(out, style, "%.*s", (int)length, cells);
    }
    cmt_terminal_end_line(out);
}

static void print_figures(struct cmt_terminal *out, enum cmt_style style, const char *first,
                          const char *second)
{
    cmt_terminal_print(out, style, "%*s%*s", SIZE_END, first, IDLE_END - SIZE_END, second);
}

static void print_region(const struct map *map, size_t index)
{
    const struct cmt_region_map *region = &map->holes->maps[index];
    uint64_t size_bytes = region_of(map, index)->size_bytes;
    size_t next_span = 0;

    print_figures(map->sheet->out, CMT_STYLE_PLAIN, cmt_size(size_bytes).text,
                  cmt_size(region->idle_bytes).text);
    if (!region_of(map, index)->address || !size_bytes) {
        cmt_terminal_line(map->sheet->out, CMT_STYLE_FAINT, "  (not mapped)");
        return;
    }
    for (uint64_t start = 0; start < size_bytes;) {
        char cells[MOST_CELLS_IN_LINE + 1] = "";

        for (size_t i = 0; i < map->cells_in_line && start < size_bytes;
             i++, start += map->cell_bytes)
            cells[i] = draw_cell(map, region, &next_span, start,
                                 CMT_MIN(start + map->cell_bytes, size_bytes));
        print_cells(map, cells);
    }
}

static void print_ruler(const struct map *map, const char *label, uint64_t bytes, char mark)
{
    char cells[MOST_CELLS_IN_LINE + 1] = "";
    uint64_t count = divide_up(bytes, map->cell_bytes);

    memset(cells, mark, CMT_MIN(count, map->cells_in_line));
    if (count > map->cells_in_line)
        cells[map->cells_in_line - 1] = '>';
    print_figures(map->sheet->out, CMT_STYLE_STRONG, label, cmt_size(bytes).text);
    if (count)
        print_cells(map, cells);
    else
        cmt_terminal_end_line(map->sheet->out);
}

static void print_request(const struct map *map)
{
    struct cmt_terminal *out = map->sheet->out;
    uint64_t request_bytes = map->request->requested_bytes;
    uint64_t hole_bytes = cmt_holes_find(&map->sheet->analysis->sites, map->holes,
                                         map->request->allocator, request_bytes)
                              .best_hole_bytes;
    const struct cmt_framework *framework = map->sheet->analysis->sites.frameworks[map->allocator];
    const char *outcome = "No hole is large enough for the request.";

    if (hole_bytes >= request_bytes)
        outcome = map->request->state_is_later || map->holes->partial
                      ? "That hole may not have been there when the request failed."
                      : "That hole is large enough, so the allocator probably kept it for another "
                        "use, such as another stream.";
    else if (map->holes->largest_hole_bytes > hole_bytes)
        outcome = cmt_arena_printf(map->sheet->arena,
                                   "No hole that it may use is large enough: %s keeps %ss of up to "
                                   "%s and larger ones in separate regions.",
                                   framework->name, framework->block,
                                   cmt_size(framework->small_request_bytes).text);
    cmt_terminal_end_line(out);
    print_ruler(map, "request", request_bytes, REQUEST);
    print_ruler(map, "best hole", hole_bytes, HOLE);
    cmt_terminal_wrap(out, 2, CMT_STYLE_PLAIN, "%s", outcome);
}

static void print_regions(const struct map *map)
{
    struct cmt_terminal *out = map->sheet->out;
    size_t rest_count = map->holes->map_count - map->shown_count;
    struct cmt_region_map rest = {0};
    uint64_t rest_bytes = 0;

    print_figures(out, CMT_STYLE_FAINT, "region", "idle");
    cmt_terminal_wrap(out, PICTURE_START, CMT_STYLE_FAINT, "one character is %s",
                      cmt_size(map->cell_bytes).text);
    for (size_t i = 0; i < map->shown_count; i++)
        print_region(map, map->order[i]);
    for (size_t i = map->shown_count; i < map->holes->map_count; i++) {
        rest_bytes += region_of(map, map->order[i])->size_bytes;
        rest.idle_bytes += map->holes->maps[map->order[i]].idle_bytes;
    }
    if (!rest_count)
        return;
    print_figures(out, CMT_STYLE_FAINT, cmt_size(rest_bytes).text, cmt_size(rest.idle_bytes).text);
    cmt_terminal_wrap(out, PICTURE_START, CMT_STYLE_FAINT, "in %s more region%s; --top 0 draws all",
                      cmt_words_count(rest_count).text, cmt_words_plural(rest_count));
}

static char pin_letter(const struct map *map, uint32_t device, const struct cmt_pin *pin)
{
    const struct cmt_owners *owners = map->sheet->owners;

    for (uint32_t i = 0; i < owners->count; i++) {
        const struct cmt_owner *owner = &owners->items[i];

        if (owner->site == pin->site && owner->via == pin->via && owner->device == device &&
            owner->allocator == pin->allocator && owner->memory == CMT_MEMORY_DEVICE)
            return cmt_legend_letter(map->legend, i);
    }
    return 0;
}

/* A few full regions are enough to show what they look like. */
static size_t count_shown(const struct cmt_fragmentation *holes, size_t top)
{
    size_t count = MOST_FULL_REGIONS;

    for (size_t i = 0; i < holes->map_count; i++)
        count += holes->maps[i].idle_bytes != 0;
    return cmt_sheet_limit(holes->map_count, CMT_MIN(count, top));
}

/* Those that hold a thousandth of the GPU, or of the regions if its size is not known. */
static size_t count_weighty_pins(const struct cmt_sheet *sheet, uint32_t device,
                                 const struct cmt_fragmentation *holes)
{
    uint64_t total_bytes = sheet->analysis->ledgers[device].total_bytes;
    uint64_t least_bytes = (total_bytes == CMT_UNKNOWN ? holes->region_bytes : total_bytes) / 1000;
    size_t count = 0;

    while (count < holes->pin_count && holes->pins[count].held_bytes >= least_bytes)
        count++;
    return count;
}

/* Built before the regions are drawn, so that pins have their letters by then. */
static struct cmt_table list_pins(const struct map *map, uint32_t device, size_t count)
{
    static const struct cmt_column columns[] = {
        {.heading = ""},           {"kept idle", .right = true},
        {"blocks", .right = true}, {"size", .right = true},
        {"oldest", .right = true}, {"site", .shrinks = true, .cut = CMT_CUT_END},
    };
    const struct cmt_sheet *sheet = map->sheet;
    struct cmt_table table = cmt_sheet_table(sheet, columns, CMT_COUNT(columns), 0);

    for (size_t i = 0; i < count; i++) {
        const struct cmt_pin *pin = &map->holes->pins[i];
        char letter =
            i < MOST_LINES && (!table.top || i < table.top) ? pin_letter(map, device, pin) : 0;

        cmt_table_cell(&table, cmt_legend_style(letter), "%.1s", &letter);
        CMT_TABLE_ADD(
            &table, cmt_size(pin->held_bytes).text, cmt_words_count(pin->count).text,
            cmt_size(pin->bytes).text, cmt_duration(pin->age_ns).text,
            cmt_sites_describe(&sheet->analysis->sites, pin->site, pin->via, sheet->arena));
    }
    return table;
}

void cmt_section_map(const struct cmt_sheet *sheet, uint32_t device,
                     const struct cmt_fragmentation *holes, size_t top, struct cmt_legend *legend)
{
    uint32_t allocator = holes->regions[holes->maps[0].region].allocator;
    const struct cmt_failure *failure = sheet->failure;
    bool refused_here = failure && failure->device == device && failure->has_request &&
                        failure->operation == CMT_OPERATION_ALLOCATE && allocator &&
                        failure->allocator == allocator && failure->requested_bytes <= INT64_MAX;
    struct map map = {
        .sheet = sheet,
        .holes = holes,
        .allocator = allocator,
        .legend = legend,
        .request = refused_here ? failure : NULL,
        .shown_count = count_shown(holes, top),
        .cells_in_line = CMT_MIN(sheet->out->width - PICTURE_START, MOST_CELLS_IN_LINE),
    };
    struct cmt_table pins =
        list_pins(&map, device, top ? count_weighty_pins(sheet, device, holes) : holes->pin_count);

    map.order = cmt_order(holes->map_count, by_idleness, &map, sheet->arena);
    choose_scale(&map);
    cmt_terminal_heading(sheet->out, "Map of GPU %" PRIu32 ", %s",
                         sheet->snapshot->devices[device].ordinal,
                         sheet->analysis->sites.frameworks[allocator]->cache);
    cmt_terminal_wrap(sheet->out, 2, CMT_STYLE_PLAIN,
                      "%s of its %s is idle, in %s region%s; the largest hole is %s",
                      cmt_size(holes->idle_bytes).text, cmt_size(holes->region_bytes).text,
                      cmt_words_count(holes->map_count).text, cmt_words_plural(holes->map_count),
                      cmt_size(holes->largest_hole_bytes).text);
    print_regions(&map);
    cmt_terminal_wrap(
        sheet->out, 2, CMT_STYLE_FAINT,
        "Key: %c is idle. A is memory of owner A; a is mostly idle, with a little of A. "
        "%c and %c are the same for owners with no letter.",
        HOLE, UNLETTERED, UNLETTERED_IN_PART);
    if (failure && failure->device == device && !refused_here && failure->allocator != allocator)
        cmt_terminal_wrap(
            sheet->out, 2, CMT_STYLE_PLAIN,
            "The failed request did not come here, so these holes could not serve it.");
    if (map.request)
        print_request(&map);
    cmt_table_print_titled(
        &pins, "Pins: a few live blocks that keep idle regions from being released", "pin");
}
