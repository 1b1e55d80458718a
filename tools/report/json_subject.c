#include "tools/report/json_subject.h"

json_t *cmt_json_list(struct cmt_json_subject *subject, size_t count,
                      json_t *(*build)(struct cmt_json_subject *, size_t))
{
    json_t *array = json_array();

    for (size_t i = 0; i < count; i++)
        cmt_json_append(array, build(subject, i));
    return array;
}

json_t *cmt_json_whole_stack(struct cmt_json_subject *subject, uint32_t stack)
{
    if (subject->view->brief)
        return json_null();
    return subject->tree ? cmt_stack_tree_add(subject->tree, stack)
                         : cmt_json_stack(&subject->frames, stack);
}

json_t *cmt_json_with_site(struct cmt_json_subject *subject, uint32_t site, uint32_t via,
                           json_t *object)
{
    const char *where = cmt_sites_describe(subject->sites, site, via, &subject->arena);

    return cmt_json_merge(object, json_pack("{so so so}", "where", cmt_json_text(where), "site",
                                            cmt_json_frame(&subject->frames, site), "via",
                                            cmt_json_frame(&subject->frames, via)));
}

json_t *cmt_json_with_stack(struct cmt_json_subject *subject, uint32_t stack, json_t *object)
{
    const struct cmt_origin *origin = &subject->sites->origins[stack];

    cmt_json_with_site(subject, origin->site, origin->via, object);
    cmt_json_set(object, "stack", cmt_json_whole_stack(subject, stack));
    return object;
}

json_t *cmt_json_kinds(const uint64_t *bytes)
{
    json_t *object = bytes ? json_object() : json_null();

    for (enum cmt_kind kind = 0; bytes && kind < CMT_KIND_COUNT; kind++)
        cmt_json_set(object, cmt_kind_code(kind), cmt_json_size(bytes[kind]));
    return object;
}
