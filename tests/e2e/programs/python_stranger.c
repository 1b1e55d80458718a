/* Looks like a running CPython of the given VERSION, whose objects fit no known layout. */
#include <stdlib.h>

#ifndef VERSION
#define VERSION 0
#endif

const unsigned long Py_Version = VERSION;

struct {
    long header[3];
    const char *name;
    long basic_size;
    long slots[16];
    long flags;
    long more_slots[32];
} PyCode_Type = {.name = "code", .basic_size = 1000, .flags = 1 << 12};

int Py_IsFinalizing(void)
{
    return 0;
}

void *PyGILState_GetThisThreadState(void)
{
    abort();
}
