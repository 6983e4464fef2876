"""What `train` reaches from several seeds, and in how many processor seconds.

training.py rows TRAIN.csv TEST.csv --radius 0.1 --domain 0 1
training.py repair
training.py regions parity-8
"""

import argparse
import time
from pathlib import Path

import numpy as np
import onnxruntime

import netproof

CRUISE = Path(__file__).parents[1] / "examples/cruise"


def timed(*arguments, **settings):
    start = time.process_time()
    training = netproof.train(*arguments, **settings)
    return training, f"{time.process_time() - start:.1f} s"


def rows(options):
    """Seed 0 keeps the two files apart. The others deal their rows anew, in the same numbers."""
    first, second = (np.loadtxt(path, delimiter=",", skiprows=1) for path in options.files)
    for seed in range(options.seeds):
        table = np.vstack([first, second])
        table = np.random.default_rng(seed).permutation(table) if seed else table
        kept, test = ((part[:, :-1], part[:, -1]) for part in np.split(table, [len(first)]))
        training, seconds = timed(
            *kept,
            test=test,
            radius=options.radius,
            relative=options.relative,
            domain=options.domain,
            hidden=options.hidden,
            seed=seed,
        )
        held = training.held_out
        print(
            f"seed {seed}: {held.accuracy:.1%} right, {held.proved_accuracy:.1%} proved, "
            f"{held.unknown} unknown, {seconds}"
        )


def ordinary_driving(count, random):
    """States and accelerations, as examples/cruise/train.py draws them."""
    states = random.normal([25, 0], [6, 1.5], (count, 2))
    return states, np.clip(0.15 * (states[:, 0] - 25) - 0.6 * states[:, 1], -6, 2)


def repair(options):
    states, wanted = ordinary_driving(5000, np.random.default_rng(1000))
    files = {"start": CRUISE / "first.onnx", "specification": CRUISE / "cruise.toml"}
    for name, count in ("no data", 0), ("2,000 rows", 2000):
        for seed in range(options.seeds):
            data = ordinary_driving(count, np.random.default_rng(seed)) if count else ()
            training, seconds = timed(*data, **files, seed=seed)
            session = onnxruntime.InferenceSession(training.onnx)
            key = session.get_inputs()[0].name
            found = [session.run(None, {key: np.float32([x])})[0].item() for x in states]
            print(
                f"{name}, seed {seed}: {training.verification.verdict}, mean error "
                f"{np.abs(found - wanted).mean():.4f} m/s², weights moved by "
                f"{training.weights_moved:.0%}, {seconds}"
            )


def regions(options):
    for seed in range(options.seeds):
        training, seconds = timed(options.problem, seed=seed, until_proved=True)
        print(
            f"seed {seed}: {training.verification.verdict}, {training.steps:,} steps, "
            f"{training.restarts} restarts, {seconds}"
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    jobs = parser.add_subparsers(required=True)
    parsers = {job: jobs.add_parser(job.__name__) for job in (rows, repair, regions)}
    for job, own in parsers.items():
        own.add_argument("--seeds", type=int, default=5)
        own.set_defaults(job=job)
    parsers[rows].add_argument("files", nargs=2, help="a header, then numbers; the label is last")
    parsers[rows].add_argument("--radius", required=True)
    parsers[rows].add_argument("--relative", action="store_true")
    parsers[rows].add_argument("--domain", nargs=2)
    parsers[rows].add_argument("--hidden", type=int, nargs="+")
    parsers[regions].add_argument("problem")
    options = parser.parse_args()
    netproof.train("xor", until_proved=True)  # compiles or loads the search
    options.job(options)


if __name__ == "__main__":
    main()
