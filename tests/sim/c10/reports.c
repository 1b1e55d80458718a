/* The stand-in libc10.so. */
#include "tests/sim/c10/c10.h"

static _Atomic long received;

void c10_report_usage(void *block, int64_t bytes, size_t allocated_bytes, size_t reserved_bytes,
                      struct c10_device device)
{
    received++;
}

void c10_report_out_of_memory(int64_t bytes, size_t allocated_bytes, size_t reserved_bytes,
                              struct c10_device device)
{
    received++;
}

long c10_reports_received(void)
{
    return received;
}
