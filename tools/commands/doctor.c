#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/macros.h"
#include "lib/base/units.h"
#include "tools/commands/commands.h"
#include "tools/doctor/checks.h"
#include "tools/io/diagnostic.h"
#include "tools/io/terminal.h"

#define DEFAULT_PATIENCE_NS (30 * CMT_SECOND_NS)

enum {
    TEXT_COLUMN = 19
};

static const struct check {
    const char *subject;
    void (*run)(struct cmt_examination *examination);
    enum cmt_health if_silent; /* if it hangs or crashes */
} checks[] = {
    {"tracer", cmt_doctor_tracer, CMT_HEALTH_BROKEN},
    {"driver", cmt_doctor_driver, CMT_HEALTH_BROKEN},
    {"NVML", cmt_doctor_nvml, CMT_HEALTH_LIMITED},
    {"unwinder", cmt_doctor_unwinder, CMT_HEALTH_LIMITED},
    {"dumps", cmt_doctor_directory, CMT_HEALTH_LIMITED},
    {"settings", cmt_doctor_settings, CMT_HEALTH_LIMITED},
    {"Python", cmt_doctor_python, CMT_HEALTH_LIMITED},
};

static const struct {
    const char *word;
    enum cmt_style style;
    const char *conclusion;
} healths[] = {
    [CMT_HEALTH_OK] = {"ok", CMT_STYLE_GOOD, "Tracing should work here."},
    [CMT_HEALTH_LIMITED] = {"limited", CMT_STYLE_WARNING,
                            "Tracing should work here, within the limits above."},
    [CMT_HEALTH_BROKEN] = {"BROKEN", CMT_STYLE_BAD,
                           "Tracing will not work here until what is broken is fixed."},
};

static __attribute__((noreturn)) void run_in_child(const struct check *check,
                                                   struct cmt_examination *examination)
{
    int nowhere = open("/dev/null", O_RDWR);

    /* A child that is stuck in the driver must not keep the doctor's own pipes open. */
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        dup2(nowhere, descriptor);
    check->run(examination);
    _exit(0);
}

/* `examination` is in memory that the child shares. */
static void examine(const struct check *check, uint64_t patience_ns,
                    struct cmt_examination *examination)
{
    const struct timespec pause = {.tv_nsec = CMT_MILLISECOND_NS};
    int status = 0;

    *examination = (struct cmt_examination){.subject = check->subject};
    fflush(stdout);

    pid_t child = fork();

    if (child == 0)
        run_in_child(check, examination);
    if (child < 0) {
        cmt_doctor_find(examination, check->if_silent, NULL, "not checked: %s", strerror(errno));
        return;
    }
    for (uint64_t waited_ns = 0; waitpid(child, &status, WNOHANG) == 0;
         waited_ns += CMT_MILLISECOND_NS) {
        if (waited_ns >= patience_ns) {
            kill(-child, SIGKILL);
            kill(child, SIGKILL);
            cmt_doctor_find(examination, check->if_silent,
                            "if it is only slow, give it a longer --timeout", "no answer in %s",
                            cmt_duration(patience_ns).text);
            return;
        }
        cmt_progress("checking %s", check->subject);
        nanosleep(&pause, NULL);
    }
    if (WIFSIGNALED(status) || !examination->count)
        cmt_doctor_find(examination, check->if_silent, NULL, "the check died: %s",
                        WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
}

static void print_diagnosis(struct cmt_terminal *out, const struct cmt_diagnosis *diagnosis)
{
    cmt_terminal_print(out, healths[diagnosis->health].style, "%-9s",
                       healths[diagnosis->health].word);
    cmt_terminal_print(out, CMT_STYLE_STRONG, "%s", diagnosis->subject);
    cmt_terminal_wrap(out, TEXT_COLUMN, CMT_STYLE_PLAIN, "%s", diagnosis->text);
    if (diagnosis->remedy)
        cmt_terminal_wrap(out, TEXT_COLUMN, CMT_STYLE_PLAIN, "To fix it: %s", diagnosis->remedy);
}

static int run(const struct cmt_arguments *arguments)
{
    uint64_t patience_ns = cmt_arguments_duration(arguments, "timeout", DEFAULT_PATIENCE_NS);
    struct cmt_examination *examinations =
        mmap(NULL, CMT_COUNT(checks) * sizeof(*examinations), PROT_READ | PROT_WRITE,
             MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    enum cmt_health worst = CMT_HEALTH_OK;

    if (examinations == MAP_FAILED)
        cmt_memory_ran_out();

    CMT_SCOPED(cmt_terminal_close) struct cmt_terminal out = cmt_terminal_open(stdout);

    for (size_t i = 0; i < CMT_COUNT(checks); i++) {
        examine(&checks[i], patience_ns, &examinations[i]);
        cmt_progress_end();
        for (size_t j = 0; j < examinations[i].count; j++) {
            print_diagnosis(&out, &examinations[i].diagnoses[j]);
            worst = CMT_MAX(worst, examinations[i].diagnoses[j].health);
        }
    }
    cmt_terminal_heading(&out, "%s", healths[worst].conclusion);
    cmt_terminal_wrap(&out, 0, CMT_STYLE_PLAIN,
                      "On any machine, it sees only the total size of other processes, and of the "
                      "pools of ONNX Runtime, RMM and (without a hook) CuPy. It cannot trace "
                      "programs that ignore LD_PRELOAD, such as set-uid ones.");
    munmap(examinations, CMT_COUNT(checks) * sizeof(*examinations));
    return CMT_EXIT_OK;
}

static const struct cmt_option options[] = {
    {.name = "timeout",
     .type = CMT_OPTION_DURATION,
     .value = "TIME",
     .help = "How long to wait for each check (default: 30s)"},
    {0},
};

const struct cmt_command cmt_command_doctor = {
    .name = "doctor",
    .summary = "Check whether tracing works on this machine",
    .description = "Checks the tracer, the driver, NVML, the unwinder, the dump directory, the "
                   "settings, and the Python and PyTorch on PATH. Says what will not be seen and "
                   "how to fix it. It takes no GPU memory, and exits 0 whatever it finds.",
    .example = "cumemtrace doctor\nsrun --gpus 1 cumemtrace doctor",
    .options = options,
    .run = run,
};
