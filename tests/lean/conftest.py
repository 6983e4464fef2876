import pytest
from problems import as_model

from netproof.api.check import write_lean_proof
from netproof.api.verify import verify
from netproof.exporting.lean.direct import compiled_files
from netproof.exporting.lean.project import DATA_FILE
from netproof.exporting.lean.stated import as_compiled
from netproof.exporting.lean.toolchain import Refused, confirm
from netproof.training.xor import reference_network, xor_specification


@pytest.fixture
def no_lean(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("NETPROOF_LAKE", raising=False)


@pytest.fixture(scope="session")
def xor(lake, tmp_path_factory):
    """The reference checkpoint at margin 1/4, built. Tests that change it take a copy."""
    network, claim = reference_network(), xor_specification()
    certificate = verify(as_model(network), claim).certificate
    return write_lean_proof(as_model(network), claim, certificate, tmp_path_factory.mktemp("xor"))


@pytest.fixture
def evaluate(lake):
    """What Lean prints for a source that has the library open."""
    header = "import Netproof\nopen Netproof\n"
    return lambda source: lake.run(
        lake.built_library(), "env", "lean", "--stdin", source=header + source
    )


@pytest.fixture
def confirms(lake, tmp_path):
    """The theorems that the compiled checker gives for a certificate that nothing has judged."""

    def run(network, claim, certificate, jobs=1, edit=str, newline=None, stated=None):
        error, has_codes = abs(certificate.function_error), bool(network.programs)
        stated = stated or as_compiled(network, claim, error, has_codes)
        files = compiled_files(stated, network, claim, certificate)
        for name, lines in files.items():
            text = "".join(lines)
            (tmp_path / name).write_text(text if name == DATA_FILE else edit(text), newline=newline)
        try:
            return confirm(lake.built_checker(), tmp_path, list(files), jobs)
        except Refused as refusal:
            assert ": line " in str(refusal)
            return []

    return run
