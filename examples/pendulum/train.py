"""Train the policy with Stable-Baselines3 and write it as policy.onnx.

It needs `pip install stable-baselines3 onnx`. The result is stored, so the example does not.
"""

from pathlib import Path

import torch
from stable_baselines3 import SAC


class Actor(torch.nn.Module):
    """The mean action, between -1 and 1. `SAC.predict` scales it to the torque afterwards."""

    def __init__(self, agent: SAC) -> None:
        super().__init__()
        self.actor = agent.policy.actor

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        return self.actor(observation, deterministic=True)


torch.set_num_threads(1)
agent = SAC(
    "MlpPolicy",
    "Pendulum-v1",
    learning_rate=3e-3,
    batch_size=128,
    policy_kwargs={"net_arch": {"pi": [32, 32], "qf": [64, 64]}},
    seed=0,
    device="cpu",
    verbose=1,
)
agent.learn(12_000)
torch.onnx.export(
    Actor(agent),
    (torch.zeros(1, 3),),
    Path(__file__).with_name("policy.onnx"),
    opset_version=17,
    input_names=["observation"],
    output_names=["action"],
    dynamo=False,
)
