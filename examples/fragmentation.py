"""A few small tensors land in a large cached region, and keep it from being given back."""

import torch

MiB = 1 << 20
torch.set_default_device("cuda")
floats = torch.cuda.mem_get_info()[0] // 4

weights = torch.empty(floats * 30 // 100)
scratch = torch.empty(floats * 45 // 100)
del scratch
statistics = [torch.empty(MiB) for _ in range(3)]

# This is less than is unused, but more than either the hole or what is free.
scores = torch.empty(floats * 55 // 100)
