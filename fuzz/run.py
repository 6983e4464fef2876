"""Coverage-guided fuzzing of one reader: it must read its input or raise InputError, promptly.

    pip install atheris
    python fuzz/run.py vnnlib -max_total_time=600

Further arguments go to libFuzzer. An input that crashes or hangs is saved in the current folder.
"""

import contextlib
import json
import sys
import tempfile
import zlib
from fractions import Fraction
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["netproof", "tomllib"], enable_loader_override=False):
    from netproof.analyses.loading import models_for
    from netproof.claims.compiler import compiled
    from netproof.claims.continuous.problem import continuous_problem
    from netproof.formats import certificates
    from netproof.formats.data.reader import DataFile
    from netproof.formats.instances import locate_models, parse_instances
    from netproof.formats.models import load_model, model_from
    from netproof.formats.nnet import read_nnet
    from netproof.formats.toml.draft import Draft, read_dictionary, read_toml
    from netproof.formats.toml.writer import toml_text
    from netproof.formats.vnnlib.claim import reduced
    from netproof.formats.vnnlib.networks import QueryModels
    from netproof.formats.vnnlib.query import parse_query
    from netproof.model.certificate import Malformed
    from netproof.model.errors import InputError
    from netproof.model.evidence import Granted
    from netproof.model.specification import Specification
    from netproof.model.verdict import Arithmetic

HERE = Path(__file__).parent
TESTS = HERE.parent / "tests"
CONTROLLER = load_model(TESTS / "claims/samples/controller.onnx")
MOST_STEPS = 20  # a longer loop only repeats them
MOST_VARIABLES = 10_000
SECTION_BREAK = b"\xfe\xfe"


def use(specification: Specification) -> None:
    """Whatever was read must be well formed, and fit to hash and to print."""
    for region in specification.regions:
        assert region.cases and len(region.lower) == specification.inputs
        assert all(low <= high for low, high in zip(region.lower, region.upper, strict=True))
        for row in (row for rows in (region.constraints, *region.cases) for row in rows):
            assert all(0 <= i < specification.inputs and c for i, c in row.inputs)
            assert all(0 <= i < specification.outputs and c for i, c in row.outputs)
    assert specification.digest and toml_text(specification)


def text_of(data: bytes) -> str:
    return data.decode(errors="replace").replace("\r", "\n")


def compile_claim(claim: Specification | Draft) -> None:
    if isinstance(claim, Draft):
        models = models_for(claim, CONTROLLER)
        statement = claim.statement(models[0])
        if statement.is_continuous:
            continuous_problem(statement, models).plant.series(2).step(Fraction(1, 10), (0,))
        elif all((part.steps or 0) <= MOST_STEPS for part in statement.parts):
            graph, rows = compiled(statement, models)
            assert graph.network.digest and rows.digest and graph.network.outputs == rows.outputs


def read_claim(data: bytes) -> None:
    compile_claim(read_toml(text_of(data), TESTS / "claims/samples/claim.toml").claim())


def read_term(data: bytes) -> None:
    region = {"bounds": [-1, 1], "change": [0, 1], "conditions": [text_of(data)]}
    claim = {"define": {"e": "x0^2 + y0"}, "region": [region]}
    compile_claim(read_dictionary(claim | ({"integers": ["x0"]} if len(data) % 2 else {})))


def read_query(data: bytes) -> None:
    """A query that has been read must compile, if its networks have the sizes of our model."""
    found = reduced(parse_query(text_of(data)))
    if isinstance(found.claim, Specification):
        use(found.claim)
    elif max(found.query.interfaces.sizes()) < MOST_VARIABLES and found.claim.alone.parts:
        given = dict.fromkeys(found.query.interfaces.networks, CONTROLLER)
        models = list(map(QueryModels(found.query, given).of, found.networks))
        graph, rows = compiled(found.claim.statement(models[0]), models)
        assert graph.network.digest and rows.digest and rows.disjuncts


def read_instances(data: bytes) -> None:
    for instance in parse_instances(text_of(data)):
        locate_models(instance.onnx, HERE)


def read_rows(data: bytes) -> None:
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        Path(file.name).write_bytes(data)
        rows = DataFile(Path(file.name), "kind").read()
    assert len(rows.labels) == len(rows.values) and all(map(rows.exact, range(len(rows))))


def read_certificate(data: bytes) -> None:
    """Checksums would stop every mutation at the door, so a seed may give its sections bare."""
    if SECTION_BREAK in data:
        sections = data.split(SECTION_BREAK)
        packed = [zlib.compress(section) for section in sections]
        header = {
            "network": "a" * 64,
            "specification": "b" * 64,
            "function_error": "0",
            "parts": [[["real"], len(sections[0]) // 20]],
            "sections": [len(section) for section in packed],
        }
        data = f"netproof certificate 1\n{json.dumps(header)}\n".encode() + b"".join(packed)
    certificates.encode(certificates.decode(data))


def bare_sections(certificate: bytes) -> bytes:
    sections, rest = [], certificate.split(b"\n", 2)[2]
    while rest:
        stream = zlib.decompressobj()
        sections.append(stream.decompress(rest))
        rest = stream.unused_data
    return SECTION_BREAK.join(sections)


def read_tflite(data: bytes) -> None:
    """What is read must also run: a runtime that aborts would take the process with it."""
    model = model_from(data[:4] + b"TFL3" + data[8:])
    if model.network.starts[-1] < MOST_VARIABLES:
        points = np.linspace(-1, 1, 2 * model.inputs, dtype=np.float32).reshape(2, -1)
        reasons = model.runtime.check_reading(model, points, list(Arithmetic), Granted()).reasons
        assert not any("where our" in reason for reason in reasons.values()), reasons


# Each reader, and its seeds.
READERS = {
    "vnnlib": (read_query, "tests/specs/samples/*.vnnlib"),
    "toml": (lambda data: use(read_toml(text_of(data)).linear()), "tests/specs/samples/*.toml"),
    "claim": (read_claim, "tests/c*/samples/*.toml"),
    "term": (read_term, "fuzz/*.term"),
    "rows": (read_rows, "tests/data/samples/rows.csv"),
    "instances": (read_instances, "tests/specs/samples/*.csv"),
    "nnet": (lambda data: read_nnet(text_of(data)), "fuzz/*.nnet"),
    "tflite": (read_tflite, "tests/tflite/samples/*.tflite"),
    "certificate": (read_certificate, "tests/[sc][po]*/samples/*.cert"),
}


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in READERS:
        sys.exit(f"usage: {sys.argv[0]} {'|'.join(READERS)} [libFuzzer options]")
    read, pattern = READERS[sys.argv[1]]

    def try_input(data: bytes) -> None:
        with contextlib.suppress(InputError, Malformed):  # the checker rejects the latter
            read(data)

    seeds = [path.read_bytes() for path in HERE.parent.glob(pattern)]
    if read is read_certificate:
        seeds += [bare_sections(seed) for seed in seeds if b" 1\n" in seed[:24]]
    corpus = Path(tempfile.mkdtemp(prefix="netproof-corpus-"))
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    options = ["-timeout=25", "-max_len=8192", f"-dict={HERE / 'words.dict'}", *sys.argv[2:]]
    atheris.Setup([sys.argv[0], *options, str(corpus)], try_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
