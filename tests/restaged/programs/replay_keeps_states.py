"""An agent stores its recurrent state with each transition, and with it the graph of that step."""

import collections

import torch
from layers import FIXED, convolutions
from torch import nn

Transition = collections.namedtuple("Transition", "state action")


class Agent(nn.Module):
    def __init__(self):
        super().__init__()
        self.eyes = convolutions(4, 32, 32)
        self.core = nn.GRUCell(32, 256)
        self.values = nn.Linear(256, 6)

    def forward(self, frames, state):
        seen = self.eyes(frames).mean((2, 3))  # culprit
        return self.core(seen, state)


agent = Agent().cuda()
optimizer = torch.optim.RMSprop(agent.values.parameters())
replay = collections.deque(maxlen=10000)
state = torch.zeros(16, 256, device="cuda")
for tick in range(1, 301):
    state = agent(torch.zeros(16, 4, 84, 84, device="cuda"), state.detach())  # culprit
    action = agent.values(state).argmax(-1)
    replay.append(Transition(state.detach() if FIXED else state, action))  # culprit
    if tick % 20 == 0:
        agent.values(replay[tick // 2].state.detach()).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
