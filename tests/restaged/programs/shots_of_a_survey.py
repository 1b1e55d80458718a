"""Each seismic shot has a solver whose recorder points back at it, so finished shots linger."""

import gc

import torch
from layers import FIXED

GRID = (320, 480, 480)


class Recorder:
    def __init__(self, solver):
        self.solver = solver  # culprit
        self.traces = []

    def sample(self):
        self.traces.append(self.solver.pressure[2, 240, ::8].cpu())


class Solver:
    def __init__(self, velocity, source):
        self.velocity = velocity
        self.pressure = torch.zeros(GRID, device="cuda")  # culprit
        self.previous = torch.zeros(GRID, device="cuda")  # culprit
        self.pressure[2, 240, source] = 1
        self.recorder = Recorder(self)  # culprit

    def run(self, steps):
        for _ in range(steps):
            curvature = -6 * self.pressure
            for axis in range(3):
                curvature += self.pressure.roll(1, axis)
                curvature += self.pressure.roll(-1, axis)
            self.previous.neg_().add_(self.pressure, alpha=2).addcmul_(self.velocity, curvature)
            self.pressure, self.previous = self.previous, self.pressure
            self.recorder.sample()
        return torch.stack(self.recorder.traces)


velocity = torch.full(GRID, 0.1, device="cuda")
gathers = []
for source in range(20, 460, 24):
    gathers.append(Solver(velocity, source).run(steps=6))  # culprit
    if FIXED:
        gc.collect()
