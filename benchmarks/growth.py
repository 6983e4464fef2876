"""What ten times the work costs, as whole processes.

    growth.py loop MODEL CLAIM.toml
    growth.py rows MODEL ROWS.csv --label COLUMN --radius R

`loop` verifies the claim at 100 and at 1,000 steps. `rows` certifies 10,000 and 100,000 rows, which
repeat those of the file that need no split.
"""

import argparse
import csv
import re
import tempfile
from itertools import cycle, islice
from pathlib import Path

from run_suite import NETPROOF, measure

LIMIT_SECONDS = 600


def timed(size: str, *arguments: object) -> None:
    run = measure([*NETPROOF, *map(str, arguments)], LIMIT_SECONDS)
    first_line = run.output.partition("\n")[0]
    print(f"{size:>14}{run.cpu_seconds:7.1f} s {run.peak_megabytes:5.0f} MB  {first_line}")


def loop(model: Path, claim: Path, folder: Path, options: list[str]) -> None:
    longer, text = folder / "claim.toml", claim.read_text("utf-8")
    for steps in 100, 1000:
        longer.write_text(re.sub(r"(?m)^steps *=.*", f"steps = {steps}", text), "utf-8")
        timed(f"{steps:,} steps", "verify", model, longer, *options)


def rows(model: Path, data: Path, folder: Path, options: list[str]) -> None:
    results, more = folder / "results.csv", folder / "rows.csv"
    command = "certify", model, data, *options, "--timeout=0", "--out", results
    measure([*NETPROOF, *map(str, command)], LIMIT_SECONDS)
    lines = data.read_text("utf-8").splitlines()
    found = csv.DictReader(results.read_text("utf-8").splitlines())
    easy = [lines[int(row["line"]) - 1] for row in found if row["verdict"] == "holds"]
    for count in 10_000, 100_000:
        more.write_text("\n".join([lines[0], *islice(cycle(easy), count)]), "utf-8")
        timed(f"{count:,} rows", "certify", model, more, *options)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    jobs = {"loop": loop, "rows": rows}
    parser.add_argument("job", choices=jobs)
    parser.add_argument("model", type=Path)
    parser.add_argument("file", type=Path)
    settings, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        jobs[settings.job](settings.model, settings.file, Path(folder), options)


if __name__ == "__main__":
    main()
