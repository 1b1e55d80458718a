"""Asks to pin more host memory than the machine has."""

import os
from ctypes import byref, c_void_p

from driver import cuda, use_device

use_device(0)
ram_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
cuda.cuMemHostAlloc(byref(c_void_p()), 4 * ram_bytes, 0)
