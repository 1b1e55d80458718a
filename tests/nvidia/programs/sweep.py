"""sweep.py NAME...: what libcuda.so.1 resolves each name to, for every version and flag, as JSON.

An answer is [result, status, the symbol that the driver gives, whether it was replaced]. A replaced
symbol is "forwarded" if calling its replacement gets there.
"""

import ctypes
import json
import mmap
import subprocess
import sys
from ctypes import c_char_p, c_int, c_size_t, c_uint64, c_void_p

VERSIONS = [0, *(1000 * major + 10 * minor for major in range(2, 14) for minor in range(10))]
UNTOUCHED = 0x5A5A
MARKER = 31337
Resolver = ctypes.CFUNCTYPE(c_int, c_char_p, c_void_p, c_int, c_uint64, c_void_p)

libc = ctypes.CDLL("libc.so.6")
libc.dlsym.restype = c_void_p
libc.dlsym.argtypes = [c_void_p, c_char_p]
libc.mprotect.argtypes = [c_void_p, c_size_t, c_int]
driver = ctypes.CDLL("libcuda.so.1")


def own_address(symbol):
    """libc's dlsym is not the tracer's, so it gives the driver's own function."""
    return libc.dlsym(driver._handle, symbol.encode())


def exported_symbols():
    with open("/proc/self/maps") as maps:
        path = next(line.split()[-1] for line in maps if "libcuda.so" in line)
    lines = subprocess.check_output(["nm", "-D", "--defined-only", path], text=True)
    return {own_address(line.split()[-1]): line.split()[-1] for line in lines.splitlines()}


def ask(resolver, name, version, flags):
    function, status = c_void_p(UNTOUCHED), c_int(UNTOUCHED)
    result = resolver(name, ctypes.byref(function), version, flags, ctypes.byref(status))
    return result, status.value, function.value


def forwards(wrapper, target):
    """Makes our copy of `target` return a marker (x86-64), and sees whether `wrapper` does too."""
    patch = b"\xb8" + MARKER.to_bytes(4, "little") + b"\xc3"
    original = ctypes.string_at(target, len(patch))
    assert libc.mprotect(target & -mmap.PAGESIZE, 2 * mmap.PAGESIZE, 7) == 0
    ctypes.memmove(target, patch, len(patch))
    zeros = ctypes.create_string_buffer(4096)
    result = ctypes.CFUNCTYPE(c_int, *[c_void_p] * 16)(wrapper)(*[zeros] * 16)
    ctypes.memmove(target, original, len(patch))
    return result == MARKER


def main():
    symbols = {**exported_symbols(), None: None, UNTOUCHED: "untouched"}
    answers, wrappers = {}, set()
    for symbol in ("cuGetProcAddress", "cuGetProcAddress_v2"):
        seen, own = ctypes.cast(driver[symbol], Resolver), Resolver(own_address(symbol))
        for name in sys.argv[1:]:
            for flags in (0, 1, 2):
                for version in VERSIONS:
                    result, status, function = ask(seen, name.encode(), version, flags)
                    target = ask(own, name.encode(), version, flags)[2]
                    if function != target:
                        wrappers.add((function, target))
                    key = f"{symbol} {name} {version} {flags}"
                    answers[key] = [result, status, symbols[target], function != target]
    forwarded = {}
    for wrapper, target in wrappers:
        name = symbols[target]
        forwarded[name] = forwarded.get(name, True) and forwards(wrapper, target)
    print(json.dumps({"answers": answers, "forwarded": forwarded}))


main()
