"""Write train.csv and test.csv: simulated readings of pumps, each with the state that made it."""

from pathlib import Path

import numpy as np

COLUMNS = "vibration,temperature,pressure,current"  # mm/s, °C, bar, A
MEANS = {"healthy": (2, 55, 4, 11), "worn": (5, 68, 3.9, 12), "cavitating": (4.5, 56, 3, 9.5)}
SPREAD = 0.8, 4, 0.25, 0.7

random = np.random.default_rng(0)
for name, count in ("train.csv", 300), ("test.csv", 100):
    lines = [f"{COLUMNS},state"]
    for state in random.choice(list(MEANS), count):
        readings = np.abs(random.normal(MEANS[state], SPREAD))
        lines.append(",".join([*(f"{reading:.2f}" for reading in readings), state]))
    Path(name).write_text("\n".join(lines) + "\n")
