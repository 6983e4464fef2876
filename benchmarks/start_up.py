"""What netproof costs before the work itself, in CPU seconds of whole processes."""

import os
import statistics
import tempfile
from pathlib import Path

from run_suite import NETPROOF, measure

from netproof.formats.models import save_network
from netproof.formats.toml.writer import toml_text
from netproof.training.xor import reference_network, xor_specification

ROWS = 501
PENDULUM = Path(__file__).resolve().parents[1] / "examples" / "pendulum"
HARD = str(PENDULUM / "policy.onnx"), str(PENDULUM / "upright.toml")  # it needs the kernels


def seconds(*arguments: str, expect: str, runs: int = 5) -> float:
    measured = [measure([*NETPROOF, *arguments]) for _ in range(runs)]
    if not all(expect in run.output for run in measured):
        raise SystemExit(f"netproof {' '.join(arguments)} did not print {expect!r}")
    return statistics.median(run.cpu_seconds for run in measured)


def batch_seconds(rows: int) -> float:
    Path("instances.csv").write_text("xor.onnx,xor.toml\n" * rows)
    return seconds("batch", "instances.csv", "--out=results.csv", "--fresh", expect="holds", runs=1)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["NUMBA_CACHE_DIR"] = scratch
        save_network(reference_network(), Path("xor.onnx"))
        Path("xor.toml").write_text(toml_text(xor_specification()), encoding="utf-8")
        verify = ("verify", "xor.onnx", "xor.toml")
        print(f"--help          {seconds('--help', expect='Usage'):.2f} s")
        print(f"first verify    {seconds(*verify, expect='holds', runs=1):.2f} s")
        print(f"first hard one  {seconds('verify', *HARD, expect='holds', runs=1):.1f} s")
        print(f"warm verify     {seconds(*verify, expect='holds'):.2f} s")
        row = (batch_seconds(ROWS) - batch_seconds(1)) / (ROWS - 1)
        print(f"each batch row  {row * 1000:.1f} ms")


if __name__ == "__main__":
    main()
