"""A slow leak: an inference loop keeps every output, on the GPU, to score them later.

It ends normally after the given number of seconds (5). `cumemtrace leaks` finds the line; with
CUMEMTRACE_INTERVAL=250ms the tracer warns of it while it runs. The cure is `scores.cpu()`.
"""

import sys
import time

import torch


def main() -> None:
    deadline = time.monotonic() + (float(sys.argv[1]) if len(sys.argv) > 1 else 5)
    layers = torch.nn.Linear(256, 2048), torch.nn.ReLU(), torch.nn.Linear(2048, 1000)
    model = torch.nn.Sequential(*layers).cuda()
    results = []
    with torch.no_grad():
        while time.monotonic() < deadline:
            batch = torch.randn(128, 256, device="cuda")
            scores = model(batch)
            results.append(scores)
            time.sleep(0.02)  # waiting for the next request
    print(f"scored {len(results)} batches")


if __name__ == "__main__":
    main()
