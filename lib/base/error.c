#include "lib/base/error.h"

#include <stdarg.h>
#include <stdio.h>

int cmt_fail(struct cmt_error *error, int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->message, sizeof(error->message), format, arguments);
    va_end(arguments);
    return code;
}
