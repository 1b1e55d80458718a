"""leaks.py NAME...: runs each in a process of its own, which exits normally.

Each is a well-known leak, and NAME-fixed the same without it. Each process prints what PyTorch says
that it gained. A line that allocates leaked memory names its leak in a comment.
"""

import collections
import gc
import json
import os
import sys
import time

import torch
import torch._dynamo  # an optimizer imports it, and once is enough for all children

STEPS, STEP_SECONDS = 150, 0.012


def steps(name):
    """Keeps an even pace, and leaves out the first steps, which load code and make workspaces."""
    yield from range(3)
    start, before = time.monotonic(), torch.cuda.memory_allocated()
    for step in range(STEPS):
        time.sleep(max(0, start + (step + 1) * STEP_SECONDS - time.monotonic()))
        yield step
    rate = (torch.cuda.memory_allocated() - before) / (time.monotonic() - start)
    print(json.dumps({"name": name, "pid": os.getpid(), "bytes_per_second": rate}), flush=True)


def make_model():
    layers = torch.nn.Linear(256, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 256)
    return torch.nn.Sequential(*layers).cuda()


def losses(name, fixed):
    model, kept = make_model(), []
    optimizer = torch.optim.Adam(model.parameters())
    for _ in steps(name):
        batch = torch.randn(512, 256, device="cuda")
        output = model(batch)
        loss = output.square().mean()  # losses
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        kept.append(loss.item() if fixed else loss)


def evaluation(name, fixed):
    model, total = make_model(), 0
    for _ in steps(name):
        batch = torch.randn(512, 256, device="cuda")  # evaluation
        output = model(batch)  # evaluation
        loss = output.square().mean()
        total += loss.item() if fixed else loss


def outputs(name, fixed):
    model, kept = make_model(), []
    batch = torch.randn(512, 256, device="cuda")
    with torch.no_grad():
        for _ in steps(name):
            output = model(batch)  # outputs
            kept.append(output[0].cpu() if fixed else output)


class Node:
    def __init__(self, fixed):
        self.state = torch.empty(1 << 18, device="cuda")  # cycle
        self.parent = None if fixed else self


def cycle(name, fixed):
    gc.disable()
    for _ in steps(name):
        Node(fixed)


def usual_job(name, _):
    """Batches of any length, a replay buffer, and a list for each epoch."""
    layer = torch.nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 2).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    replay, epoch = collections.deque(maxlen=40), []
    for step in steps(name):
        batch = torch.randn(8, 16 + step * 37 % 100, 64, device="cuda")
        loss = model(batch).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        replay.append(batch)
        epoch = [*epoch, loss.detach()] if step % 40 else []


def one_pass(name, _):
    layers = torch.nn.ModuleList(torch.nn.Linear(16, 16) for _ in range(STEPS + 3)).cuda()
    state = torch.empty(1024, 16, device="cuda")
    for _, layer in zip(steps(name), layers, strict=True):
        state = torch.relu(layer(state))
    state.sum().backward()


class SlowToGo:
    def __del__(self, sleep=time.sleep):
        sleep(3)


def pinned(name, _):
    """Frees no tensor in a teardown that takes longer than its work did."""
    sys.kept = [SlowToGo()]
    for _ in steps(name):
        sys.kept.append(torch.empty(1 << 14).pin_memory())  # pinned


def main():
    gc.freeze()  # or each child's teardown would walk, and so copy, all of PyTorch
    for name in sys.argv[1:]:
        if os.fork() == 0:
            globals()[name.removesuffix("-fixed")](name, name.endswith("-fixed"))
            return
        assert os.wait()[1] == 0, name


main()
