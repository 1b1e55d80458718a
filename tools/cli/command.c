#include "tools/cli/command.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/macros.h"
#include "lib/base/setting.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "tools/cli/suggest.h"
#include "tools/io/diagnostic.h"

int cmt_misuse(const struct cmt_command *command, const char *format, ...)
{
    char message[1024];
    va_list values;

    va_start(values, format);
    vsnprintf(message, sizeof(message), format, values);
    va_end(values);
    cmt_complain("%s (see `cumemtrace %s%s--help`)", message, command ? command->name : "",
                 command ? " " : "");
    return CMT_EXIT_MISUSE;
}

/* The command's own options, then its shared ones, then NULL. */
static const struct cmt_option *option_at(const struct cmt_command *command, size_t index)
{
    const struct cmt_option *tables[] = {command->options, command->shared_options};

    for (size_t i = 0; i < CMT_COUNT(tables); i++)
        for (const struct cmt_option *option = tables[i]; option && option->name; option++)
            if (index-- == 0)
                return option;
    return NULL;
}

static const struct cmt_option *find_option(const struct cmt_command *command, const char *word)
{
    const struct cmt_option *option;
    size_t length = strcspn(word + 2, "=");

    for (size_t i = 0; (option = option_at(command, i)); i++)
        if (word[1] == '-' ? strncmp(option->name, word + 2, length) == 0 && !option->name[length]
                           : word[1] == option->letter && (!word[2] || option->value))
            break;
    return option;
}

static int refuse_option(const struct cmt_command *command, const char *word,
                         struct cmt_arena *arena)
{
    const struct cmt_option *option;
    const char *name = cmt_arena_printf(arena, "%.*s", (int)strcspn(word, "="), word);
    struct cmt_suggestion suggestion = {.typed = name + strspn(name, "-")};

    cmt_suggestion_offer(&suggestion, "help");
    for (size_t i = 0; (option = option_at(command, i)); i++)
        cmt_suggestion_offer(&suggestion, option->name);
    if (suggestion.best)
        return cmt_misuse(command, "%s has no option %s; did you mean --%s?", command->name, name,
                          suggestion.best);
    return cmt_misuse(command, "%s has no option %s", command->name, name);
}

static int check_choice(const struct cmt_command *command, const struct cmt_argument *argument,
                        struct cmt_arena *arena)
{
    const struct cmt_option *option = argument->option;
    struct cmt_suggestion suggestion = {.typed = argument->value};

    for (const char *rest = option->value, *choice;
         (choice = cmt_text_next_item(arena, &rest, "|"));) {
        if (strcmp(choice, argument->value) == 0)
            return CMT_EXIT_OK;
        cmt_suggestion_offer(&suggestion, choice);
    }
    return cmt_misuse(
        command, "--%s needs one of %s, not \"%s\"%s", option->name, option->value, argument->value,
        suggestion.best ? cmt_arena_printf(arena, "; did you mean %s?", suggestion.best) : "");
}

static int check_value(const struct cmt_command *command, const struct cmt_argument *argument,
                       struct cmt_arena *arena)
{
    const struct cmt_option *option = argument->option;
    unsigned count;
    uint64_t time_ns;

    if (!argument->value || !argument->value[0])
        return cmt_misuse(command, "--%s needs a value: %s", option->name, option->value);
    if (option->type == CMT_OPTION_COUNT && cmt_setting_count(argument->value, &count) != 0)
        return cmt_misuse(command, "--%s needs a whole number below a billion, not \"%s\"",
                          option->name, argument->value);
    if (option->type == CMT_OPTION_DURATION && cmt_duration_parse(argument->value, &time_ns) != 0)
        return cmt_misuse(command, "--%s needs a time such as 30s, 500ms or 2min, not \"%s\"",
                          option->name, argument->value);
    return option->type == CMT_OPTION_CHOICE ? check_choice(command, argument, arena) : CMT_EXIT_OK;
}

/* Leaves `*words` at the last word that it used. */
static int take_option(char ***words, struct cmt_arguments *arguments)
{
    const struct cmt_command *command = arguments->command;
    const char *word = **words;
    const struct cmt_option *option = find_option(command, word);

    if (!option)
        return refuse_option(command, word, arguments->arena);

    const char *equals = word[1] == '-' ? strchr(word, '=') : NULL;
    const char *next = (*words)[1];
    struct cmt_argument *argument = &arguments->given[arguments->given_count++];

    *argument = (struct cmt_argument){option, ""};
    if (option->type == CMT_OPTION_FLAG)
        return equals ? cmt_misuse(command, "--%s takes no value", option->name) : CMT_EXIT_OK;
    if (equals)
        argument->value = equals + 1;
    else if (word[1] != '-' && word[2])
        argument->value = word + 2;
    else if (next && strncmp(next, "--", 2) != 0)
        argument->value = *++*words;
    return check_value(command, argument, arguments->arena);
}

/* Only a warning, since scripts may rely on such a command line being accepted. */
static void warn_of_idle_options(const struct cmt_arguments *arguments, struct cmt_arena *arena)
{
    const struct cmt_option *option, *other;

    for (size_t i = 0; (option = option_at(arguments->command, i)); i++)
        for (size_t j = 0; (other = option_at(arguments->command, j)); j++) {
            const char *value = cmt_arguments_text(arguments, other->name);

            if (!value || !option->idle_with || !cmt_arguments_text(arguments, option->name))
                continue;

            const char *word =
                cmt_arena_printf(arena, " %s%s%s ", other->name, value[0] ? "=" : "", value);

            if (strstr(cmt_arena_printf(arena, " %s ", option->idle_with), word))
                cmt_complain("--%s has no effect with --%s%s%s", option->name, other->name,
                             value[0] ? " " : "", value);
        }
}

static int check_completeness(const struct cmt_arguments *arguments)
{
    const struct cmt_command *command = arguments->command;
    const struct cmt_option *option;

    for (size_t i = 0; (option = option_at(command, i)); i++)
        if (option->required && !cmt_arguments_text(arguments, option->name))
            return cmt_misuse(command, "%s needs --%s %s", command->name, option->name,
                              option->value);
    if (arguments->operand_count < command->least_operands)
        return cmt_misuse(command, "%s needs %s", command->name, command->operands);
    if (arguments->operand_count > command->most_operands)
        return cmt_misuse(command, "\"%s\" is one argument too many for %s",
                          arguments->operands[command->most_operands], command->name);
    return CMT_EXIT_OK;
}

int cmt_arguments_parse(const struct cmt_command *command, char **words, struct cmt_arena *arena,
                        struct cmt_arguments *arguments)
{
    size_t word_count = 0;
    bool takes_options = true;

    while (words[word_count])
        word_count++;
    *arguments = (struct cmt_arguments){
        .command = command,
        .arena = arena,
        .given = CMT_ARENA_NEW(arena, struct cmt_argument, word_count),
        .operands = CMT_ARENA_NEW(arena, char *, word_count + 1),
    };
    for (; *words; words++) {
        if (!takes_options || (*words)[0] != '-' || !(*words)[1]) {
            arguments->operands[arguments->operand_count++] = *words;
            takes_options &= !command->takes_program;
        } else if (strcmp(*words, "--") == 0) {
            takes_options = false;
        } else if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0) {
            arguments->wants_help = true;
            return CMT_EXIT_OK;
        } else if (take_option(&words, arguments) != CMT_EXIT_OK) {
            return CMT_EXIT_MISUSE;
        }
    }
    warn_of_idle_options(arguments, arena);
    return check_completeness(arguments);
}

const char *cmt_arguments_text(const struct cmt_arguments *arguments, const char *name)
{
    for (size_t i = arguments->given_count; i--;)
        if (strcmp(arguments->given[i].option->name, name) == 0)
            return arguments->given[i].value;
    return NULL;
}

bool cmt_arguments_flag(const struct cmt_arguments *arguments, const char *name)
{
    return cmt_arguments_text(arguments, name);
}

unsigned cmt_arguments_count(const struct cmt_arguments *arguments, const char *name,
                             unsigned fallback)
{
    const char *text = cmt_arguments_text(arguments, name);
    unsigned count;

    return text && cmt_setting_count(text, &count) == 0 ? count : fallback;
}

uint64_t cmt_arguments_duration(const struct cmt_arguments *arguments, const char *name,
                                uint64_t fallback_ns)
{
    const char *text = cmt_arguments_text(arguments, name);
    uint64_t time_ns;

    return text && cmt_duration_parse(text, &time_ns) == 0 ? time_ns : fallback_ns;
}
