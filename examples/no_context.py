"""model.cuda() fails with no numbers at all: there is not even room for a CUDA context."""

import neighbour
from torch import nn

with neighbour.occupying(0, leave_bytes=48 << 20):
    model = nn.Linear(16, 16)
    model.cuda()
