#include "lib/analysis/sites/frame_names.h"
#include "lib/snapshot/format.h"
#include "lib/snapshot/installed.h"
#include "tests/unit/support/scene.h"

#define TORCH PACKAGES "torch/"
#define CALL TORCH "nn/modules/module.py:9:_call_impl"
#define LIBTORCH TORCH "lib/libtorch_cpu.so!"
#define STDLIB "/usr/lib/python3.12/"

struct example {
    const char *expected;
    const char *frames[8];
};

static struct cmt_sites sites;

static struct cmt_origin origin_of(const char *const *frames)
{
    struct cmt_snapshot *scene = scene_new(0, 0);
    uint32_t stack = scene_stack(scene, frames);

    sites = scene_analysis(scene).sites;
    return sites.origins[stack];
}

static void the_site_is_the_line_that_the_user_would_edit(void **state)
{
    static const struct example examples[] = {
        {"model.py:5 (forward)",
         {"train.py:1:<module>", CALL, "model.py:5:forward", TORCH "nn/functional.py:3:relu"}},
        {"train.py:1 via bert.py:7 (forward)",
         {"train.py:1:<module>", CALL, PACKAGES "transformers/bert.py:7:forward", CALL}},
        {"worker.py:2 (run)", {"/env/bin/vllm:8:<module>", PACKAGES "vllm/worker.py:2:run"}},
        {"a.py:1 via b.py:2 (f)", {"a.py:1:<module>", "/usr/lib/python3/dist-packages/b.py:2:f"}},
        {"a.py:1", {"a.py:1:<module>", STDLIB "copy.py:2:deepcopy", "<frozen runpy>:3:run"}},
        {"a.py:1",
         {"a.py:1:<module>", "/tmp/torchinductor_me/ab/cab.py:9:call",
          "<eval_with_key>.0:2:forward"}},
        {"a.py:1", {"a.py:1:<module>", "<string>:1:<module>"}},
        {"<string>:4 (f)", {"<string>:1:<module>", "<string>:4:f"}},
        {"w.py:2 (f)",
         {"<string>:1:<module>", STDLIB "multiprocessing/spawn.py:5:spawn_main",
          PACKAGES "x/w.py:2:f"}},
        {"b.py:2 (f)", {"/home/me/python3.12/a.py:1:<module>", "/home/me/python3.12/b.py:2:f"}},
        {"a.py:1", {"/usr/bin/python3!main", "a.py:1:<module>", "/opt/libmine.so!grow"}},
        {"Net::load (app+0x0)",
         {"libc.so.6!", "app!main", "app!_ZN3Net4loadEv", "app!_ZN2at5emptyEl", "libc10_cuda.so!",
          "libcudart.so.13!cudaMalloc"}},
        {"main (app+0x0)",
         {"app!main", "app!cudaMalloc", "app!libcudart_static_1f", "libcuda.so.1!"}},
        {"main (app+0x0)", {"app!main", "app!_ZNSt6vectorIiE6resizeEm", "libnccl.so.2!"}},
        {"an unknown place", {"libc.so.6!clone", LIBTORCH}},
    };

    (void)state;
    for (size_t i = 0; i < CMT_COUNT(examples); i++) {
        struct cmt_origin origin = origin_of(examples[i].frames);

        assert_string_equal(cmt_sites_describe(&sites, origin.site, origin.via, &scene_arena),
                            examples[i].expected);
    }
}

static void the_library_is_the_innermost_that_asked(void **state)
{
    static const struct example examples[] = {
        {"cuBLAS", {"a.py:1:f", LIBTORCH, "libcublasLt.so.13!", "libcuda.so.1!"}},
        {"NCCL", {"a.py:1:f", LIBTORCH, LIBTORCH "ncclCommInitRank", LIBTORCH}},
        {"PyTorch", {"a.py:1:f", TORCH "cuda/__init__.py:2:init"}},
        {"CuPy", {"a.py:1:f", PACKAGES "cupy_backends/cuda/api/runtime.so!"}},
        {"libmine.so", {LIBTORCH, "/opt/libmine.so!grow", "libcudart.so.12!cudaMalloc"}},
        {"Python",
         {CALL, "a.py:1:f", "/usr/lib/python3.12/lib-dynload/_ctypes.so!", "libffi.so.8!"}},
        {"unknown", {"libc.so.6!clone"}},
    };

    (void)state;
    for (size_t i = 0; i < CMT_COUNT(examples); i++)
        assert_string_equal(origin_of(examples[i].frames).library->name, examples[i].expected);
}

static void the_innermost_step_of_training_gives_the_purpose(void **state)
{
    static const struct {
        enum cmt_purpose purpose;
        const char *frames[4];
    } examples[] = {
        {CMT_PURPOSE_PARAMETERS,
         {TORCH "nn/modules/module.py:1:_apply", LIBTORCH "_ZN2at4_ops9to_device4callEv"}},
        {CMT_PURPOSE_INPUTS, {"a.py:1:f", LIBTORCH "_ZN2at4_ops5randn4callEv"}},
        {CMT_PURPOSE_ACTIVATIONS,
         {LIBTORCH "_ZN2at4_ops2mm4callEv", LIBTORCH "_ZN2at4_ops5empty4callEv"}},
        {CMT_PURPOSE_ACTIVATIONS, {TORCH "optim/adam.py:1:step", "a.py:2:closure", CALL}},
        {CMT_PURPOSE_OPTIMIZER,
         {TORCH "optim/adam.py:1:step", LIBTORCH "_ZN2at4_ops10zeros_like4callEv"}},
        {CMT_PURPOSE_GRADIENTS, {LIBTORCH "_ZN5torch8autograd6Engine11thread_mainEv"}},
        {CMT_PURPOSE_CACHE, {CALL, PACKAGES "transformers/cache_utils.py:1:update"}},
    };

    (void)state;
    for (size_t i = 0; i < CMT_COUNT(examples); i++)
        assert_int_equal(origin_of(examples[i].frames).purpose, examples[i].purpose);
}

static void the_autograd_node_is_named_mangled_or_not(void **state)
{
    struct cmt_snapshot *scene = scene_new(0, 0);
    uint32_t mangled = SCENE_STACK(
        scene,
        LIBTORCH "_ZN5torch8autograd9generated14AddmmBackward05applyEOSt6vectorIN2at6TensorEE",
        LIBTORCH);
    uint32_t plain =
        SCENE_STACK(scene, LIBTORCH "torch::autograd::AccumulateGrad::apply(std::vector<int>&&)");
    uint32_t forward = SCENE_STACK(scene, CALL);

    (void)state;
    sites = scene_analysis(scene).sites;
    assert_string_equal(cmt_sites_autograd_node(&sites, mangled, &scene_arena), "AddmmBackward0");
    assert_string_equal(cmt_sites_autograd_node(&sites, plain, &scene_arena), "AccumulateGrad");
    assert_null(cmt_sites_autograd_node(&sites, forward, &scene_arena));
}

static void plain_names_survive_any_symbol(void **state)
{
    static const char *const pairs[][2] = {
        {"main", "main"},
        {"_Z4growm", "grow"},
        {"_ZL4growm", "grow"},
        {"_ZNK3Net4sizeEv", "Net::size"},
        {"_ZN2at6native12_GLOBAL__N_16kernelIfEEvPT_", "at::native::kernel"},
        {"_ZZ4mainENKUlvE_clEv", "main"},
        {"void at::(anonymous namespace)::fill<float>(float*)", "at::fill"},
        {"_Z", "_Z"},
        {"_ZN99a", "_ZN99a"},
        {"_Z99999999999999999999999a", "_Z99999999999999999999999a"},
        {"", ""},
    };

    (void)state;
    for (size_t i = 0; i < CMT_COUNT(pairs); i++)
        assert_string_equal(cmt_names_plain(pairs[i][0]).text, pairs[i][1]);
}

static void a_name_mentions_only_its_whole_words(void **state)
{
    static const char *const with[] = {
        "ema",  "self.g_ema['w']", "modelEMA", "EMAModel", "emaState",
        "ema2", "pools[*]",        "KV_POOLS", "kvStore",  "remaining.ema"};
    static const char *const without[] = {"",    "remaining", "emails", "SCHEMA",
                                          "qkv", "pooled",    "k"};

    (void)state;
    for (size_t i = 0; i < CMT_COUNT(with); i++)
        assert_true(cmt_names_mention_any(with[i], "ema pool kv"));
    for (size_t i = 0; i < CMT_COUNT(without); i++)
        assert_false(cmt_names_mention_any(without[i], "ema pool kv"));
}

static void owners_join_the_stacks_of_one_site_and_via(void **state)
{
    struct cmt_snapshot *scene = scene_new(2, 8 * GiB);
    uint32_t light = SCENE_STACK(scene, "a.py:1:f", "a.py:9:g");
    uint32_t heavy = SCENE_STACK(scene, "a.py:2:f", "a.py:9:g");
    struct cmt_analysis analysis;
    struct cmt_owners at_peak;

    (void)state;
    scene_plain(scene, 0, light, 1 * MiB);
    scene_plain(scene, 0, heavy, 5 * MiB);
    scene_plain(scene, 1, heavy, 7 * MiB);
    scene_plain(scene, 0, SCENE_STACK(scene, "a.py:9:g", PACKAGES "x/y.py:1:h"), 2 * MiB);
    scene->accounts[0].at_peak = (struct cmt_amount){9 * MiB, 3};
    analysis = scene_analysis(scene);

    assert_int_equal(analysis.owners.count, 3);
    assert_int_equal(analysis.owners.items[0].device, 1);
    assert_int_equal(analysis.owners.items[1].amount.bytes, 6 * MiB);
    assert_int_equal(analysis.owners.items[1].stack, heavy);
    assert_int_equal(analysis.owners.of_account[0], 1);
    assert_int_equal(cmt_owners_find(&analysis.sites, CMT_MEASURE_AT_PEAK, &scene_arena, &at_peak),
                     0);
    assert_int_equal(at_peak.count, 1);
    assert_int_equal(at_peak.items[0].stack, light);
}

static void packages_can_be_added_to_a_dump_that_was_read(void **state)
{
    struct cmt_snapshot *written = cmt_snapshot_new(), *read;
    struct cmt_buffer dump = {0};
    struct cmt_error error;

    (void)state;
    cmt_snapshot_add_packages(written, "/a:/b:/c:/d:/e:/f", "/", "");
    CMT_ARENA_PUSH(&written->arena, written->log_parts, written->log_part_count,
                   {.first_number = 7});
    assert_int_equal(cmt_snapshot_encode(written, &dump), 0);
    assert_int_equal(
        cmt_snapshot_decode(dump.bytes, dump.size, "", CMT_EXTENT_WHOLE, &read, &error), 0);

    cmt_snapshot_add_packages(read, "/g", "/", "");
    assert_true(cmt_snapshot_is_in_package(read, "/a/x.py"));
    assert_true(cmt_snapshot_is_in_package(read, "/g/x.py"));
    /* The log is read next, so it lies just after the packages. */
    assert_int_equal(read->log_parts[0].first_number, 7);
    cmt_buffer_release(&dump);
    cmt_snapshot_free(written);
    cmt_snapshot_free(read);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(the_site_is_the_line_that_the_user_would_edit),
        SCENE_TEST(the_library_is_the_innermost_that_asked),
        SCENE_TEST(the_innermost_step_of_training_gives_the_purpose),
        SCENE_TEST(the_autograd_node_is_named_mangled_or_not),
        SCENE_TEST(plain_names_survive_any_symbol),
        SCENE_TEST(a_name_mentions_only_its_whole_words),
        SCENE_TEST(owners_join_the_stacks_of_one_site_and_via),
        SCENE_TEST(packages_can_be_added_to_a_dump_that_was_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
