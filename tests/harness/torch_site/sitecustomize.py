"""Python loads this before each test program that runs on PyTorch.

After a backward pass, PyTorch's backward thread needs the GIL once more. If Python has begun to
shut down by then, the process aborts, with or without the tracer. A pause lets that thread finish.
"""

import atexit
import time

atexit.register(time.sleep, 0.2)
