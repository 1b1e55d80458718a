"""A checkpoint saved from cuda:1 goes back there, though this job has only GPU 0 to itself."""

import argparse
import os
import tempfile

import neighbour
import torch
from torch import nn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--map-location", help="the fix: cpu")
map_location = parser.parse_args().map_location

with tempfile.NamedTemporaryFile(suffix=".pt") as file:
    if not (earlier_job := os.fork()):
        torch.save(nn.Linear(4096, 4096, device="cuda:1").state_dict(), file.name)
        os._exit(0)
    os.waitpid(earlier_job, 0)

    with neighbour.occupying(1, leave_bytes=48 << 20):
        model = nn.Linear(4096, 4096).cuda()
        model.load_state_dict(torch.load(file.name, map_location=map_location))
        model(torch.randn(8, 4096, device="cuda"))
