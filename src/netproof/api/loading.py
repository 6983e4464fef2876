"""Every job takes its model, specification and certificate as paths or as loaded objects."""

from collections.abc import Iterable
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Protocol, runtime_checkable

from netproof.formats.files import require_distinct
from netproof.model.certificate import Certificate
from netproof.model.errors import InputError
from netproof.model.network import Network
from netproof.model.specification import Specification


@runtime_checkable
class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


FileName = str | PathLike[str]
ModelSource = Network | FileName | bytes | ModelProto
Tensor = str | int | None  # the name or the position of the model's output that is meant
SpecificationSource = Specification | FileName
CertificateSource = Certificate | FileName


def load(model: ModelSource, tensor: Tensor = None) -> Network:
    """Read a network from an ONNX or .nnet file, from ONNX bytes or from a `ModelProto`.

    Of a model with several outputs, `tensor` is the name or the position of the one that is
    meant, and only what feeds it is read. Without that, a loaded network is returned as it is.
    """
    from netproof.formats.models import load_network, network_from, with_tensor

    if isinstance(model, Network):
        return model if tensor is None else with_tensor(model, tensor)
    if isinstance(model, bytes | bytearray | memoryview):
        return network_from(bytes(model), tensor)
    if isinstance(model, ModelProto):
        return network_from(model.SerializeToString(), tensor)
    if not isinstance(model, str | PathLike):
        raise InputError(
            f"a {type(model).__name__} is no model; give a path, ONNX bytes or a ModelProto"
        )
    return load_network(Path(model), tensor)


def load_specification(
    specification: SpecificationSource, network: Network | None = None
) -> Specification:
    """Read a claim from a VNN-LIB or TOML file and, given a network, see that it fits."""
    from netproof.formats import specifications

    if not isinstance(specification, Specification):
        return specifications.load_specification(Path(specification), network)
    if network is not None:
        specifications.check_fit(specification, network)
    return specification


def load_pair(
    model: ModelSource, specification: SpecificationSource, tensor: Tensor = None
) -> tuple[Network, Specification]:
    from netproof.formats.models import as_claimed
    from netproof.formats.reading import naming

    network, claim = load(model, tensor), load_specification(specification)
    network = as_claimed(claim, network)
    with nullcontext() if claim is specification else naming(specification):
        return network, load_specification(claim, network)


def require_inputs_spared(outputs: Iterable[FileName | None], *sources: object) -> None:
    """Refuse outputs that would replace a source's file, a network's side file, or each other."""
    inputs = [Path(source) for source in sources if isinstance(source, str | PathLike)]
    inputs += [path for s in sources if isinstance(s, Network) for path in s.side_files]
    require_distinct([Path(output) for output in outputs if output is not None], inputs)


def load_certificate(certificate: CertificateSource) -> Certificate:
    if isinstance(certificate, Certificate):
        return certificate
    from netproof.formats import certificates

    return certificates.load_certificate(Path(certificate))
