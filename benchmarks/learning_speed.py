"""Quickprop's epochs a second on 2-2-1, in whole trials with restarts: FANN beside netproof.

Needs a C compiler and FANN (Debian's libfann-dev). The figure for two cores is wall time, so it
needs a quiet machine. Each figure is the best of a few rounds.
"""

import argparse
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import netproof

DRIVER = Path(__file__).with_name("fann_quickprop.c")


def fann_rate(program, trials):
    ran = subprocess.run([program, str(trials)], check=True, capture_output=True, text=True)
    epochs, seconds = ran.stdout.split()
    return int(epochs) / float(seconds)


def netproof_rate(trials, jobs, clock):
    start = clock()
    run = netproof.learn("fahlman-2-2-1", trials=trials, jobs=jobs)
    return run.epochs.sum() / (clock() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    netproof.learn("fahlman-2-2-1")  # compiles or loads the kernels
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "fann_quickprop")
        subprocess.run(["cc", "-O2", DRIVER, "-o", program, "-lfloatfann", "-lm"], check=True)
        rounds = [
            (
                fann_rate(program, options.trials // 10),
                netproof_rate(options.trials, 1, time.process_time),
                netproof_rate(options.trials, 2, time.perf_counter),
            )
            for _ in range(options.rounds)
        ]
    fann, one, two = map(max, zip(*rounds, strict=True))
    print("Million epochs a second")
    print(f"FANN, one core       {fann / 1e6:6.2f}")
    print(f"netproof, one core   {one / 1e6:6.2f}  {one / fann:.1f} times FANN")
    print(f"netproof, two cores  {two / 1e6:6.2f}  {two / one:.2f} times one core")
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    print(f"Peak memory with {options.trials:,} trials: {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
