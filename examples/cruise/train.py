"""Train the tutorial's cruise controller and export it. Needs torch and onnxscript.

Inputs: the gap to the car ahead (m) and the closing speed (m/s). Output: acceleration (m/s²).
"""

import argparse

import torch
from torch import nn

LOWEST, HIGHEST = torch.tensor([0.0, -10.0]), torch.tensor([80.0, 10.0])


class Controller(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(2, 12), nn.ReLU(), nn.Linear(12, 12), nn.ReLU(), nn.Linear(12, 1)
        )

    def forward(self, state):
        return self.layers((state - (LOWEST + HIGHEST) / 2) / ((HIGHEST - LOWEST) / 4))


def driver(states):
    """The behaviour to imitate: keep 25 m behind, within what the car can do."""
    gap, closing = states.unbind(dim=1)
    return (0.15 * (gap - 25) - 0.6 * closing).clamp(-6, 2).unsqueeze(1)


def ordinary_states(count):
    return torch.tensor([25.0, 0.0]) + torch.tensor([6.0, 1.5]) * torch.randn(count, 2)


def any_states(count):
    return LOWEST + (HIGHEST - LOWEST) * torch.rand(count, 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", help="the ONNX file to write")
    parser.add_argument("--rare-states", type=int, default=0, help="samples from the whole range")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    controller = Controller()
    held_out = ordinary_states(1000)
    states = torch.cat([ordinary_states(2000), any_states(arguments.rare_states)])
    optimiser = torch.optim.Adam(controller.parameters(), lr=0.01)
    for _ in range(1500):
        optimiser.zero_grad()
        nn.functional.mse_loss(controller(states), driver(states)).backward()
        optimiser.step()
    error = nn.functional.l1_loss(controller(held_out), driver(held_out))
    print(f"Mean error on held-out driving: {error:.3f} m/s²")

    program = torch.onnx.export(controller.eval(), (states[:1],), dynamo=True, verbose=False)
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, which name the folders of whoever exported
    program.save(arguments.out, external_data=False)


if __name__ == "__main__":
    main()
