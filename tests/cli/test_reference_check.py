"""What `check` loads, and what it announces."""

import subprocess
import sys

MODULES = """import sys
from netproof.cli.main import run
print(run(sys.argv[1:]), *sys.modules)"""
COMPILED = (
    "numba",
    "llvmlite",
    "netproof.checker.fast",
    "netproof.search.engine",
    "netproof.search.cell",
    "netproof.search.batch",
)


def test_the_reference_checker_loads_no_kernel(cli, xor):
    cli("verify", "xor.onnx", "holds.vnnlib", "--certificate", "c")
    command = [sys.executable, "-c", MODULES, "check", "xor.onnx", "holds.vnnlib", "c"]
    ran = subprocess.run([*command, "--reference"], capture_output=True, text=True, check=True)
    status, *modules = ran.stdout.splitlines()[-1].split()
    assert status == "0" and "netproof.checker.walk" in modules
    assert [name for name in modules if name.startswith(COMPILED)] == []
