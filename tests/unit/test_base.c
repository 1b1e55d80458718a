/* lib/base: sizes, times and settings as people read and type them; text; numbers as bytes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "lib/base/arena.h"
#include "lib/base/bytes.h"
#include "lib/base/macros.h"
#include "lib/base/setting.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

static void sizes_have_three_digits_and_never_round_up_to_1024(void **state)
{
    (void)state;
    assert_string_equal(cmt_size(0).text, "0 B");
    assert_string_equal(cmt_size(1023).text, "1023 B");
    assert_string_equal(cmt_size(1536 * CMT_MIB).text, "1.50 GiB");
    assert_string_equal(cmt_size(10 * CMT_MIB - 1).text, "10.0 MiB");
    assert_string_equal(cmt_size(212 * CMT_MIB).text, "212 MiB");
    assert_string_equal(cmt_size(CMT_GIB - 1).text, "1.00 GiB");
    assert_string_equal(cmt_size(UINT64_MAX).text, "16.0 EiB");
    assert_string_equal(cmt_signed_size(INT64_MIN).text, "-8.00 EiB");
    assert_string_equal(cmt_duration(40 * CMT_MILLISECOND_NS).text, "40 ms");
    assert_string_equal(cmt_duration(9 * CMT_HOUR_NS).text, "9.0 hours");
}

static void durations_are_read_in_any_usual_spelling(void **state)
{
    static const struct {
        const char *text;
        uint64_t milliseconds;
    } good[] = {
        {"0", 0},           {"30", 30000},         {"30s", 30000},     {"500ms", 500},
        {"2 min", 120000},  {"2 Minutes", 120000}, {"1.5S", 1500},     {".25", 250},
        {"10 secs", 10000}, {"1h", 3600000},       {"2 hrs", 7200000}, {"5m", 300000},
    };
    static const char *const bad[] = {
        "", "s", "-5", "1e3", "5 x", "1,5", "1m30s", "1.2.3", "99999999999999999999 days"};
    uint64_t time_ns;

    (void)state;
    for (size_t i = 0; i < CMT_COUNT(good); i++) {
        assert_int_equal(cmt_duration_parse(good[i].text, &time_ns), 0);
        assert_int_equal(time_ns, good[i].milliseconds * CMT_MILLISECOND_NS);
    }
    for (size_t i = 0; i < CMT_COUNT(bad); i++)
        assert_int_equal(cmt_duration_parse(bad[i], &time_ns), -EINVAL);
}

static void settings_lose_their_padding_and_nothing_else(void **state)
{
    char text[16];

    (void)state;
    assert_int_equal(cmt_setting_trim(" \"it's 目录\"\r", text, sizeof(text)), 0);
    assert_string_equal(text, "it's 目录");
    assert_int_equal(cmt_setting_trim("\u201con\u201d\u00a0", text, sizeof(text)), 0);
    assert_string_equal(text, "on");
    assert_int_equal(cmt_setting_trim(" '' ", text, sizeof(text)), -ENOENT);
    assert_int_equal(cmt_setting_trim(NULL, text, sizeof(text)), -ENOENT);
    assert_int_equal(cmt_setting_trim("sixteen letters!", text, sizeof(text)), -ENAMETOOLONG);
}

static void switches_and_signals_are_read_by_any_name(void **state)
{
    static const char *const user[] = {"USR2", "SIGUSR2", "usr2", "12"};
    static const char *const refused[] = {"KILL", "9", "SEGV", "STOP", "0", "32", "RTMIN+99", "x"};
    bool on = false;
    int number;

    (void)state;
    assert_true(cmt_setting_switch("Yes", &on) == 0 && on);
    assert_true(cmt_setting_switch("OFF", &on) == 0 && !on);
    assert_int_equal(cmt_setting_switch("2", &on), -EINVAL);
    for (size_t i = 0; i < CMT_COUNT(user); i++)
        assert_true(cmt_setting_signal(user[i], &number) == 0 && number == SIGUSR2);
    assert_true(cmt_setting_signal("SIGRTMIN+2", &number) == 0 && number == SIGRTMIN + 2);
    for (size_t i = 0; i < CMT_COUNT(refused); i++)
        assert_int_equal(cmt_setting_signal(refused[i], &number), -EINVAL);
}

static void escaping_keeps_words_and_disarms_the_rest(void **state)
{
    char text[64];

    (void)state;
    cmt_text_escape(text, sizeof(text), "训练\033[2J\xff\xc2\x9b\xed\xa0\x80\n");
    assert_string_equal(text, "训练\\x1b[2J\\xff\\xc2\\x9b\\xed\\xa0\\x80\\x0a");
    assert_int_equal(cmt_text_escape(text, 6, "训练a"), 7);
    assert_string_equal(text, "训");
}

static void every_amount_comes_back(void **state)
{
    struct cmt_buffer buffer = {0};

    (void)state;
    for (int pass = 0; pass < 2; pass++) {
        struct cmt_cursor cursor = {.bytes = buffer.bytes, .left = buffer.size};

        for (unsigned shift = 0; shift < 64; shift++)
            for (int64_t near = -600; near <= 600; near++) {
                uint64_t value = ((uint64_t)1 << shift) * (near % 2 ? 1 : -1) + (uint64_t)near;

                if (pass)
                    assert_int_equal(cmt_cursor_amount(&cursor), value);
                else
                    cmt_buffer_put_amount(&buffer, value);
            }
        assert_true(!cursor.failed && !cursor.left);
    }
    cmt_buffer_release(&buffer);
}

static unsigned shortage_count;

void cmt_memory_ran_out(void)
{
    shortage_count++;
}

static void the_program_hears_of_an_array_whose_size_overflows(void **state)
{
    struct cmt_arena arena = {0};

    (void)state;
    assert_null(cmt_arena_array(&arena, SIZE_MAX / 2, 4));
    assert_true(arena.failed);
    assert_int_equal(shortage_count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_program_hears_of_an_array_whose_size_overflows),
        cmocka_unit_test(sizes_have_three_digits_and_never_round_up_to_1024),
        cmocka_unit_test(durations_are_read_in_any_usual_spelling),
        cmocka_unit_test(settings_lose_their_padding_and_nothing_else),
        cmocka_unit_test(switches_and_signals_are_read_by_any_name),
        cmocka_unit_test(escaping_keeps_words_and_disarms_the_rest),
        cmocka_unit_test(every_amount_comes_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
