#include "tools/html/data.h"

#include "lib/base/text.h"
#include "lib/base/units.h"

json_t *cmt_html_text(const char *text)
{
    struct cmt_arena arena = {0};
    const char *printable = text ? cmt_text_printable(&arena, text) : NULL;
    json_t *string = arena.failed ? NULL : cmt_json_text(printable);

    cmt_arena_release(&arena);
    return string;
}

const char *cmt_html_owner_label(const struct cmt_sites *sites, const struct cmt_owner *owner,
                                 struct cmt_arena *arena)
{
    const char *site = cmt_sites_describe(sites, owner->site, owner->via, arena);

    if (owner->site != CMT_NONE || owner->library == &cmt_library_unknown)
        return site;
    return cmt_arena_printf(arena, "%s, at %s", owner->library->name, site);
}

json_t *cmt_html_index(uint32_t index)
{
    return json_integer(index == CMT_NONE ? -1 : (json_int_t)index);
}

json_t *cmt_html_seconds(uint64_t time_ns)
{
    return json_real((double)time_ns / (double)CMT_SECOND_NS);
}
