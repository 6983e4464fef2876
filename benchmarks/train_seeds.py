"""Train a problem until it is proved from each of many seeds, and say what it took."""

import argparse
import sys
import time

import netproof


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", nargs="?", default="xor")
    parser.add_argument("--seeds", type=int, default=100)
    options = parser.parse_args()
    netproof.train("xor", until_proved=True)  # compiles or loads the search
    start = time.process_time()
    runs = [
        netproof.train(options.problem, seed=seed, until_proved=True)
        for seed in range(options.seeds)
    ]
    seconds = (time.process_time() - start) / len(runs)
    print(f"proved: {sum(run.proved for run in runs)} of {len(runs)}")
    print(f"without a restart: {sum(run.proved and not run.restarts for run in runs)}")
    print(f"most restarts: {max(run.restarts for run in runs)}")
    print(f"most counterexamples added: {max(run.counterexamples for run in runs)}")
    print(f"processor seconds a seed: {seconds:.2f}")
    return not all(run.proved for run in runs)


if __name__ == "__main__":
    sys.exit(main())
