/* The reader's small pieces: names, widths, wrapping, and the frames of inlined calls. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/macros.h"
#include "lib/snapshot/limits.h"
#include "tools/render/table.h"
#include "tools/symbols/binary.h"
#include "tools/symbols/demangle.h"

static void test_a_brief_name_has_no_types_in_it(void **state)
{
    static const char *const cases[][2] = {
        {"main", "main"},
        {"_Znot_mangled", "_Znot_mangled"},
        {"_Z5solvePfm", "solve"},
        {"_Z8nll_lossIfEvPT_", "nll_loss"},
        {"_ZNKSt6vectorIiSaIiEE4sizeEv", "std::vector::size"},
        {"_ZN2at12_GLOBAL__N_14fillEv", "at::fill"},
        {"_ZN1AclEi", "A::operator()"},
        {"_ZN1AltERKS_", "A::operator<"},
        {"_ZN1AptEv", "A::operator->"},
        {"_Znwm", "operator new"},
        {"_ZlsIiEvR1AT_", "operator<<"},
        {"_ZZ4stepvENKUlvE_clEv", "step::{lambda#1}::operator()"},
        {"_Z4nameB5cxx11v", "name"},
        {"_Z4stepi.isra.0", "step"},
        {"_Z4makeIiESt6vectorIT_SaIS1_EEv", "make"},
    };
    struct cmt_arena arena = {0};

    (void)state;
    for (size_t i = 0; i < CMT_COUNT(cases); i++)
        assert_string_equal(cmt_demangle_brief(&arena, cases[i][0]), cases[i][1]);
    assert_null(cmt_demangle_brief(&arena, NULL));
    cmt_arena_release(&arena);
}

static void test_text_is_cut_between_characters_to_fit_its_columns(void **state)
{
    struct cmt_arena arena = {0};

    (void)state;
    assert_int_equal(cmt_width("模型.py"), 7);
    assert_string_equal(cmt_width_fit(&arena, "模型.py", 7, CMT_CUT_END), "模型.py");
    assert_string_equal(cmt_width_fit(&arena, "模型模型", 6, CMT_CUT_END), "模...");
    assert_string_equal(cmt_width_fit(&arena, "模型模型", 6, CMT_CUT_START), "...型");
    assert_string_equal(cmt_width_fit(&arena, "abcdefghij", 7, CMT_CUT_MIDDLE), "ab...ij");
    for (size_t columns = 0; columns < 30; columns++)
        for (enum cmt_cut cut = CMT_CUT_END; cut <= CMT_CUT_MIDDLE; cut++)
            assert_in_range(
                cmt_width(cmt_width_fit(&arena, "a模\033型\xff模型e\xcc\x81模型", columns, cut)), 0,
                columns);
    cmt_arena_release(&arena);
}

static void test_columns_line_up_and_lines_break_between_words(void **state)
{
    static const struct cmt_column columns[] = {{"site", .shrinks = true, .cut = CMT_CUT_START},
                                                {.heading = "unused"},
                                                {"size", .right = true}};
    char *text;
    size_t size;
    struct cmt_terminal out = {.stream = open_memstream(&text, &size), .width = 20};
    struct cmt_table table = {&out, columns, .column_count = CMT_COUNT(columns)};

    (void)state;
    cmt_table_cell(&table, CMT_STYLE_PLAIN, "模型");
    cmt_table_skip(&table, 1);
    cmt_table_cell(&table, CMT_STYLE_PLAIN, "1 B");
    cmt_table_cell(&table, CMT_STYLE_PLAIN, "a/very/long/path.py");
    cmt_table_skip(&table, 1);
    cmt_table_cell(&table, CMT_STYLE_PLAIN, "512 B");
    cmt_table_print(&table);
    cmt_terminal_wrap(&out, 2, CMT_STYLE_PLAIN,
                      "it asked for 1.50 GiB A_SETTING_THAT_IS_TOO_LONG=1 ok");
    cmt_terminal_close(&out);
    fclose(out.stream);
    assert_string_equal(text, "  site          size\n"
                              "  模型           1 B\n"
                              "  .../path.py  512 B\n"
                              "  it asked for\n"
                              "  1.50 GiB\n"
                              "  A_SETTING_THAT_IS_TOO_LONG=1\n"
                              "  ok\n");
    free(text);
}

/* One frame that calls itself `depth` times, and in which two calls turn out to be inlined. */
static struct cmt_snapshot *expand_recursion(uint32_t depth)
{
    static const struct cmt_place places[] = {
        {"inner", "a.h", 1}, {"middle", "a.h", 2}, {NULL, "a.c", 3}};
    struct cmt_snapshot *snapshot = cmt_snapshot_new();
    struct cmt_arena *arena = &snapshot->arena;

    CMT_ARENA_APPEND(arena, snapshot->frames, snapshot->frame_count)->function = "outer";
    snapshot->stack_count = 1 + depth;
    snapshot->stacks = CMT_ARENA_NEW(arena, struct cmt_stack, snapshot->stack_count);
    for (uint32_t i = 1; i <= depth; i++)
        snapshot->stacks[i].caller = i - 1;
    snapshot->failure.stack = depth;
    CMT_ARENA_APPEND(arena, snapshot->invalid_frees, snapshot->invalid_free_count)
        ->allocation_stack = 1;
    snapshot->failure.description.forward_stack = 1;
    CMT_ARENA_APPEND(arena, snapshot->blocks, snapshot->block_count)->description.forward_stack = 1;
    CMT_ARENA_APPEND(arena, snapshot->step_histories, snapshot->step_history_count)->stack = 1;
    cmt_inlined_expand(snapshot, &(struct cmt_places){places, CMT_COUNT(places)});
    return snapshot;
}

static size_t depth_of(const struct cmt_snapshot *snapshot, uint32_t stack)
{
    size_t depth = 0;

    for (; stack; stack = snapshot->stacks[stack].caller)
        depth++;
    return depth;
}

static void test_inlined_calls_get_frames_in_every_stack(void **state)
{
    static const char *const names[] = {"inner", "middle", "outer"};
    struct cmt_snapshot *snapshot = expand_recursion(2);
    uint32_t stack = snapshot->failure.stack;

    (void)state;
    assert_int_equal(depth_of(snapshot, stack), 6);
    assert_int_equal(depth_of(snapshot, snapshot->invalid_frees->allocation_stack), 3);
    assert_int_equal(depth_of(snapshot, snapshot->failure.description.forward_stack), 3);
    assert_int_equal(depth_of(snapshot, snapshot->blocks->description.forward_stack), 3);
    assert_int_equal(depth_of(snapshot, snapshot->step_histories->stack), 3);
    for (size_t i = 0; stack; i++, stack = snapshot->stacks[stack].caller) {
        assert_string_equal(snapshot->frames[snapshot->stacks[stack].frame].function, names[i % 3]);
        assert_int_equal(snapshot->frames[snapshot->stacks[stack].frame].line, 1 + i % 3);
    }
    cmt_snapshot_free(snapshot);
}

static void test_inlined_calls_never_make_a_stack_too_deep(void **state)
{
    struct cmt_snapshot *snapshot = expand_recursion(CMT_MAX_STACK_DEPTH / 2);

    (void)state;
    assert_int_equal(depth_of(snapshot, snapshot->failure.stack), CMT_MAX_STACK_DEPTH / 2);
    cmt_snapshot_free(snapshot);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_brief_name_has_no_types_in_it),
        cmocka_unit_test(test_text_is_cut_between_characters_to_fit_its_columns),
        cmocka_unit_test(test_columns_line_up_and_lines_break_between_words),
        cmocka_unit_test(test_inlined_calls_get_frames_in_every_stack),
        cmocka_unit_test(test_inlined_calls_never_make_a_stack_too_deep),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
