"""netproof demo"""

import shlex
from decimal import ROUND_FLOOR
from pathlib import Path
from typing import Annotated

from typer import Option

from netproof.claims.numbers import approximate, number_text
from netproof.cli.output import say, say_verdict
from netproof.cli.status import Status
from netproof.formats.files import write_atomically
from netproof.model.verdict import Arithmetic, Verdict

_CLAIM = "xor.toml"
_TO_TRY = (
    f"verify trained.onnx {_CLAIM}",
    f"check trained.onnx {_CLAIM} trained.cert",
    f"margin trained.onnx {_CLAIM} --arithmetic float32",
    f"verify one-step.onnx {_CLAIM}",
    "infer reference.onnx 0.1 0.9 --arithmetic ieee",
)


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where the files go.")] = Path("netproof-demo"),
    lean: Annotated[
        bool | None,
        Option(help="Have Lean check the proof too. By default, if its library is already built."),
    ] = None,
) -> Status:
    """Train XOR until it is proved, prove the reference checkpoint, and refute an untrained one.

    The networks, the claim, the certificates and a report are left in a folder.
    """
    _state_claim(out)
    _train(out)
    _prove(out, "trained")
    _prove_reference(out)
    _refute(out)
    _report(out, lean)
    say(f"\nThe files are in {out}. Open report.html, or try:\n")
    say(f"  cd {shlex.quote(str(out))}")
    for command in _TO_TRY:
        say(f"  netproof {command}")
    return Status.DONE


def _expect(step: str, as_expected: bool) -> None:
    if not as_expected:
        raise RuntimeError(f"the demo's {step} did not come out as it should")


def _state_claim(out: Path) -> None:
    from netproof.formats.toml.writer import toml_text
    from netproof.training.xor import xor_specification

    write_atomically(out / _CLAIM, toml_text(xor_specification()).encode())
    say("The claim: with each input anywhere in L = [0, 1/5] or H = [4/5, 1], the network picks")
    say("class 0 on L×L and H×H and class 1 on L×H and H×L, by a margin of at least 1/4.")


def _train(out: Path) -> None:
    from netproof.api.train import train
    from netproof.claims.numbers import counted

    say("\n1. Train a 2-4-2 ReLU network until the claim is proved")
    training = train("xor", until_proved=True, out=out / "trained.onnx")
    steps, restarts = counted(training.steps, "step"), counted(training.restarts, "restart")
    added = counted(training.counterexamples, "counterexample")
    say(f"   {steps} of Adam, {restarts} and {added} added; loss {training.loss:.2g}")


def _prove(out: Path, name: str) -> None:
    """Everything is read back from the files, as anyone who was sent them would."""
    from netproof.api.bounds import margin
    from netproof.api.check import check
    from netproof.api.verify import verify
    from netproof.formats.wording.arithmetics import ArithmeticWords

    files, certificate = (out / f"{name}.onnx", out / _CLAIM), out / f"{name}.cert"
    verified = verify(*files, certificate=certificate)
    if verified.interrupted:
        raise KeyboardInterrupt
    _expect(f"proof of {name}.onnx", verified.verdict is Verdict.HOLDS)
    for arithmetic in Arithmetic:
        say_verdict(verified.verdict, f" {ArithmeticWords().meaning(arithmetic)}", indent=3)
    _expect(f"check of {name}.cert", check(*files, certificate, arithmetic="both").accepted)
    size = certificate.stat().st_size
    say_verdict("accepted", f" by the independent checker: {name}.cert, {size:,} bytes", indent=3)
    required = -verified.specification.regions[0].cases[0][0].constant
    for arithmetic in Arithmetic:
        slack = margin(*files, arithmetic=arithmetic).lower
        if slack is not None:
            least = approximate(slack + required, 6, ROUND_FLOOR)
            say(f"   {arithmetic} margin at least {least}, where {number_text(required)} is needed")


def _prove_reference(out: Path) -> None:
    from netproof.formats.models import save_network
    from netproof.training.xor import reference_network

    say("\n2. Prove the reference checkpoint, published by Varifold Lab")
    save_network(reference_network(), out / "reference.onnx")
    _prove(out, "reference")


def _refute(out: Path) -> None:
    from netproof.api.train import train
    from netproof.api.verify import verify
    from netproof.cli.verdicts import as_printed, point_text, values_text

    say("\n3. Refute a network that was trained for one step only")
    train("xor", steps=1, out=out / "one-step.onnx")
    verified = verify(out / "one-step.onnx", out / _CLAIM)
    if verified.interrupted:
        raise KeyboardInterrupt
    _expect("refutation", verified.verdict is Verdict.VIOLATED)
    if verified.counterexample:
        example = as_printed(verified, verified.counterexample)
        region = verified.specification.regions[example.region]
        where = f" at ({point_text(example.input)}) in {region.name}"
        say_verdict(verified.verdict, where, indent=3)
        say(f"   class {region.label} should win, but the scores are {values_text(example.output)}")


def _report(out: Path, wants_lean: bool | None) -> None:
    from netproof.api.report import write_report
    from netproof.exporting.lean.asking import lean_is_installed, lean_is_ready

    could_ask = wants_lean is not False and lean_is_installed()
    project = out / "lean" if could_ask and (wants_lean or lean_is_ready()) else None
    if project:
        say("\n4. Have Lean check the trained network's proof, and write a report")
    else:
        say("\n4. Write a report on the trained network")
    files = out / "trained.onnx", out / _CLAIM, out / "report.html"
    proof = write_report(*files, lean=project, lean_progress=lambda line: say(f"   {line}")).lean
    if proof is not None and proof.checked:
        names = " and ".join(theorem.name for theorem in proof.theorems)
        say_verdict("accepted", f" by Lean {proof.lean_version}: {names}", indent=3)
    elif proof is not None:
        say(f"   Lean checked nothing: {proof.reason}")
    elif could_ask:
        say("   Add --lean to have Lean check the proof too. Its library takes minutes to build.")
    elif wants_lean is not False:
        say("   Lean is not installed, so it was not asked to check the proof too.")
    say(f"   {out / 'report.html'}")
