"""A forgotten memory fraction makes PyTorch refuse while the GPU is half empty."""

import argparse

import torch

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--fraction", type=float, default=0.25)
torch.cuda.set_per_process_memory_fraction(parser.parse_args().fraction)

floats = torch.cuda.mem_get_info()[0] // 4
features = torch.empty(floats // 6, device="cuda")
distances = torch.empty(floats // 3, device="cuda")
