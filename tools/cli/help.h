/* The text of --help, on stdout. */
#ifndef CMT_CLI_HELP_H
#define CMT_CLI_HELP_H

#include "tools/cli/command.h"

void cmt_help_overview(const struct cmt_command *const *commands, size_t count);
void cmt_help_command(const struct cmt_command *command);

#endif
