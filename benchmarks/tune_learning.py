"""Tune a preset's settings for the least mean epochs, by the cross-entropy method.

    python benchmarks/tune_learning.py best-2-2-1 damping goal offset radius limit

Tuning uses seeds from 1,000,000 up, so every smaller seed is a fair test.
"""

import argparse

import numpy as np

import netproof

FIRST_SEED = 1_000_000
CANDIDATES, KEPT = 24, 6


def mean_epochs(preset, settings, trials, seed):
    try:
        summary = netproof.learn(
            preset, trials=trials, seed=seed, max_restarts=8, **settings
        ).summary
    except netproof.InputError:  # a candidate out of range
        return np.inf
    return summary.mean / max(1 - summary.failures / trials, 1e-9)


def as_settings(names, logarithms):
    values = dict(zip(names, np.exp(logarithms), strict=True))
    return {name: round(v) if name == "limit" else float(f"{v:.3g}") for name, v in values.items()}


def tune(preset, names, trials, generations):
    start = netproof.learn(preset, trials=1).experiment.settings()
    centre, spread = np.log([start[name] for name in names]), np.full(len(names), 0.5)
    random = np.random.default_rng(0)
    for seed in range(FIRST_SEED, FIRST_SEED + generations):
        candidates = random.normal(centre, spread, (CANDIDATES, len(names)))
        scores = [mean_epochs(preset, as_settings(names, c), trials, seed) for c in candidates]
        best = candidates[np.argsort(scores)[:KEPT]]
        spread = 0.6 * spread + 0.4 * np.sqrt(((best - centre) ** 2).mean(axis=0))
        centre = best.mean(axis=0)
    return as_settings(names, centre)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("preset")
    parser.add_argument("settings", nargs="+", help="the names of positive settings to tune")
    parser.add_argument("--trials", type=int, default=1500)
    parser.add_argument("--generations", type=int, default=16)
    options = parser.parse_args()
    settings = tune(options.preset, options.settings, options.trials, options.generations)
    score = mean_epochs(options.preset, settings, 20_000, 2 * FIRST_SEED)
    print(f"{options.preset}: {settings}, mean {score:.2f}")


if __name__ == "__main__":
    main()
