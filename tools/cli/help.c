#include "tools/cli/command.h"

#include <string.h>

#include "lib/base/text.h"
#include "tools/io/terminal.h"

enum {
    SUMMARY_COLUMN = 11,
    HELP_COLUMN = 26
};

static void print_examples(struct cmt_terminal *out, const char *lines)
{
    cmt_terminal_heading(out, "Example%s:", strchr(lines, '\n') ? "s" : "");
    for (const char *line; (line = cmt_text_next_item(&out->arena, &lines, "\n"));)
        cmt_terminal_line(out, CMT_STYLE_PLAIN, "  %s", line);
}

static void print_options(struct cmt_terminal *out, const struct cmt_option *option)
{
    for (; option && option->name; option++) {
        cmt_terminal_pad(out, 2);
        if (option->letter)
            cmt_terminal_print(out, CMT_STYLE_PLAIN, "-%c, ", option->letter);
        cmt_terminal_print(out, CMT_STYLE_PLAIN, "--%s", option->name);
        if (option->value)
            cmt_terminal_print(out, CMT_STYLE_PLAIN, " %s", option->value);
        if (out->column + 2 > HELP_COLUMN)
            cmt_terminal_end_line(out);
        cmt_terminal_wrap(out, HELP_COLUMN, CMT_STYLE_PLAIN, "%s", option->help);
    }
}

void cmt_help_command(const struct cmt_command *command)
{
    static const struct cmt_option help[] = {
        {.name = "help", .letter = 'h', .help = "Show this help"},
        {0},
    };
    CMT_SCOPED(cmt_terminal_close) struct cmt_terminal out = cmt_terminal_open(stdout);

    cmt_terminal_line(&out, CMT_STYLE_STRONG, "Usage: cumemtrace %s [options]%s%s", command->name,
                      command->operands ? " " : "", command->operands ? command->operands : "");
    cmt_terminal_end_line(&out);
    cmt_terminal_wrap(&out, 0, CMT_STYLE_PLAIN, "%s", command->description);
    cmt_terminal_heading(&out, "Options:");
    print_options(&out, command->options);
    print_options(&out, command->shared_options);
    print_options(&out, help);
    print_examples(&out, command->example);
}

void cmt_help_overview(const struct cmt_command *const *commands, size_t count)
{
    CMT_SCOPED(cmt_terminal_close) struct cmt_terminal out = cmt_terminal_open(stdout);

    cmt_terminal_line(&out, CMT_STYLE_STRONG, "Usage: cumemtrace COMMAND [options]");
    cmt_terminal_end_line(&out);
    cmt_terminal_wrap(&out, 0, CMT_STYLE_PLAIN,
                      "Explains a CUDA out-of-memory failure: what failed, who holds the memory, "
                      "and what to change. Each command has its own --help.");
    cmt_terminal_heading(&out, "Commands:");
    for (size_t i = 0; i < count; i++) {
        cmt_terminal_print(&out, CMT_STYLE_PLAIN, "  %s", commands[i]->name);
        cmt_terminal_wrap(&out, SUMMARY_COLUMN, CMT_STYLE_PLAIN, "%s", commands[i]->summary);
    }
    print_examples(&out, "cumemtrace run -- python train.py\ncumemtrace report");
}
