"""Write train.csv and test.csv: made-up loan applications, each with a made-up past decision.

The decisions have two faults on purpose. They favour men, and they count against incomes of about
60,000, so a model that only fits them is neither fair nor monotone.
"""

from pathlib import Path

import numpy as np

HOMES = {"mortgage": 0.3, "own": 0.8, "rent": -0.4}
PURPOSES = {"car": 0.2, "education": 0.4, "holiday": -0.7, "repairs": 0.0}

random = np.random.default_rng(0)
for name, count in ("train.csv", 4000), ("test.csv", 20_000):
    lines = ["income,debt,late,sex,home,purpose,approved"]
    for _ in range(count):
        sex, home, purpose = (random.choice(list(names)) for names in ("fm", HOMES, PURPOSES))
        income = np.clip(random.lognormal(10.9 if sex == "m" else 10.8, 0.45), 15_000, 150_000)
        debt, late = random.beta(2, 4), min(random.poisson(0.7), 5)
        merit = 3.5 * np.log(income / 45_000) - 12 * max(debt - 0.3, 0) - 1.1 * late + 1.5
        merit += HOMES[home] + PURPOSES[purpose] * (1 + 2 * debt)
        faults = 0.7 * (sex == "m") - 1.2 * np.exp(-(((income - 60_000) / 7000) ** 2))
        approved = "yes" if merit + faults + 0.6 * random.logistic() > 0 else "no"
        lines.append(f"{income:.0f},{debt:.3f},{late},{sex},{home},{purpose},{approved}")
    Path(name).write_text("\n".join(lines) + "\n")
