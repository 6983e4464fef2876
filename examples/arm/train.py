"""Train the arm's controller and export it. Needs scikit-learn and skl2onnx.

Inputs: the joint's angle (rad) and its speed (rad/s). Output: the motor's torque over the inertia.
"""

from pathlib import Path

import numpy as np
from skl2onnx import to_onnx
from sklearn.neural_network import MLPRegressor

states = np.random.default_rng(0).uniform([-0.5, -3], [2, 5], (4000, 2)).astype(np.float32)
angle, speed = states.T
# The behaviour to imitate: hold the arm at 1 rad against gravity, within the motor's limit.
torque = np.clip(4 * np.sin(1) + 8 * (1 - angle) - 3 * speed, -8, 8)

controller = MLPRegressor(hidden_layer_sizes=(16, 16), max_iter=1000, tol=1e-6, random_state=0)
controller.fit(states, torque)
print(f"Mean error: {np.abs(controller.predict(states) - torque).mean():.3f}")
Path("arm.onnx").write_bytes(to_onnx(controller, states[:1], name="arm").SerializeToString())
