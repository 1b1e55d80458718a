/*
 * Everything else that NVIDIA's runtime exports. PyTorch imports much that it does not call, and
 * fails to load if a name is missing. A definition in another file overrides the weak one here.
 */
#include <stdio.h>

#define ERROR_NOT_SUPPORTED 801

static int refuse(const char *name)
{
    fprintf(stderr, "simulated GPU: %s is not simulated\n", name);
    return ERROR_NOT_SUPPORTED;
}

#define EXPORT(name)                     \
    int name(void);                      \
    __attribute__((weak)) int name(void) \
    {                                    \
        return refuse(#name);            \
    }
#include "exports.def"
