"""Train the model of docs/guides/fairness.md from several seeds, with and without its claim."""

import argparse
import contextlib
import runpy
import sys
import tempfile
import time
from pathlib import Path

import netproof

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/loans"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds, failures = parser.parse_args().seeds, 0
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        runpy.run_path(str(EXAMPLE / "simulate.py"))
        for seed in range(seeds):
            settings = {"labels": "approved", "test": "test.csv", "seed": seed}
            plain, start = netproof.train("train.csv", **settings), time.process_time()
            fair = netproof.train("train.csv", specification=EXAMPLE / "fair.toml", **settings)
            print(
                f"seed {seed}: plain {plain.held_out.accuracy:.2%}, for the claim "
                f"{fair.held_out.accuracy:.2%}, {fair.verification.verdict} after "
                f"{time.process_time() - start:.0f} processor seconds"
            )
            failures += not fair.proved
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
