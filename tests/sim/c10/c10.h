/*
 * A stand-in for PyTorch's libc10 and libc10_cuda, so that quick tests have tensors without
 * PyTorch. Its caching allocator has PyTorch's size classes, frees its cache and retries, and
 * reports every block and every OOM to libc10's two functions with its mutex held.
 * PYTORCH_CUDA_ALLOC_CONF may ask for expandable_segments:True. It works on the runtime's current
 * device. Any thread may call it.
 */
#ifndef CUSIM_C10_H
#define CUSIM_C10_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NULL where PyTorch would throw, and for 0 bytes. A hole serves only its own `stream`. */
void *c10_allocate(size_t bytes);
void *c10_allocate_on(size_t bytes, int stream);
void c10_free(void *tensor);
void c10_empty_cache(void);
void c10_set_memory_fraction(double fraction);

size_t c10_allocated_bytes(int device);
size_t c10_reserved_bytes(int device);

struct c10_device {
    int8_t type, index; /* type 0 is the CPU, 1 is CUDA */
};

void c10_report_usage(
    void *block, int64_t bytes, size_t allocated_bytes, size_t reserved_bytes,
    struct c10_device device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
void c10_report_out_of_memory(
    int64_t bytes, size_t allocated_bytes, size_t reserved_bytes,
    struct c10_device device) __asm__("_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE");

/* How many reports reached libc10, as they must for PyTorch's own profiler to work. */
long c10_reports_received(void);

#ifdef __cplusplus
}
#endif

#endif
