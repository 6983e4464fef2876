"""Whatever is wrong with an ONNX file, the only outcome is an InputError that names the cause."""

import contextlib
import gzip
import random
import shutil
import tracemalloc

import numpy as np
import onnx
import pytest
from models.graphs import EXPORTED, Graph
from models.random_functions import FUNCTIONS
from models.random_operators import MAKERS
from models.spellings import SPELLINGS, spelled
from models.test_operators import CASES, built
from models.wholes import JUMP_CASES, SAMPLES, WHOLE_CASES, jump_case, whole_case
from onnx import TensorProto, helper

from netproof.analyses.loading import load_certificate, load_specification
from netproof.formats import models
from netproof.formats.models import load_model
from netproof.formats.onnx import file
from netproof.formats.onnx.file import MAX_NODES, check_start
from netproof.formats.onnx.reader import read_onnx
from netproof.formats.reading import read_bytes
from netproof.lowering.operators.catalogue import operators
from netproof.model.errors import InputError

HUGE, ML = 2**20, "ai.onnx.ml"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1234\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g: g.Det(g.x, name="fancy"), "node 'fancy': the operator 'Det' is not supported"),
        (lambda g: (g.Round(g.x), g.Hardmax(g.x))[1], "node 2: the operator 'Hardmax'"),
        (lambda g: g.Relu(g.x, domain="com.example"), "'com.example.Relu' is not supported"),
        (lambda g: g.Relu(g.x, alpha=0.1), r"node 1 \(Relu\): the attribute 'alpha'"),
        (lambda g: g.LeakyRelu(g.x, alpha=1), "alpha has the wrong type"),
        (lambda g: g.Add(g.x, 0.0, 1.0), "3 operands"),
        (lambda g: g.Div(g.x, [1.0, 0.0, 1.0, 1.0]), "divides by zero"),
        (lambda g: g.Div(g.x, np.float32("inf")), r"node 1 \(Div\): the parameters"),
        (lambda g: g.Add(g.x, np.float32("nan")), "NaN"),
        (lambda g: g.Clip(g.x, np.float32("nan")), "NaN"),
        (lambda g: g.MatMul(g.x, np.full((4, 1), np.inf, np.float32)), "infinite"),
        (lambda g: g.MatMul(g.x, g.random(1, 3)), r"\[1, 4\] cannot be multiplied by \[1, 3\]"),
        (lambda g: g.Add(g.x, 1), "computes with int64"),
        (lambda g: g.Add(g.x, np.int8(1)), "computes with int8"),
        (lambda g: g.Cast(g.x, to=TensorProto.FLOAT16), "float16 is not supported"),
        (lambda g: g.Cast(g.x, to=TensorProto.INT64), "floats to integers"),
        (lambda g: g.Dropout(g.x, 0.5, True), "training mode"),
        (lambda g: g.Dropout(g.x, outputs=2)[1], "nothing supported before it gives"),
        (lambda g: g.BatchNormalization(g.x, *g.statistics(4), training_mode=1), "training mode"),
        (lambda g: g.BatchNormalization(g.x, *[[-1.0] * 4] * 4), "not positive"),
        (lambda g: g.Gather(g.x, [4], axis=1), r"node 1 \(Gather\) is malformed"),
        (lambda g: g.Gather(g.random(4), g.x), "operand 2 is computed"),
        (lambda g: g.Slice(g.x, [2], [2], [1]), "empty"),
        (lambda g: g.Relu("nowhere"), "'nowhere'"),
        (lambda g: g.ArgMax(g.x), "not one row"),
        (lambda g: g.Cast(g.Softmax(g.x), to=TensorProto.INT64), "floats to integers"),
        (lambda g: g.Cast(g.Flatten(g.Softmax(g.x)), to=TensorProto.FLOAT16), "float16 is not"),
        (lambda g: g.Cast(g.ArgMax(g.x, axis=1), to=TensorProto.BOOL), "become equal"),
        (lambda g: g.If(g.Det(g.Det(g.x))), r"supported: 'Det' \(node 1\), 'If' \(node 3\);"),
        (lambda g: g.Neg(g.Relu("t1_0")), "depends on its own result"),
        (lambda g: g.Resize(g.x, "", [1.0, 2.0], mode="cubic"), "only the modes nearest and"),
        (lambda g: g.Resize(g.x, "", [1.0, 1.1]), "disagree on this mode"),
        (lambda g: g.Resize(g.x, "", [1.0, 1e30]), "limit"),
        (lambda g: g.Einsum([1.0], [1.0], g.x, equation="a,a,bc->b"), "first two operands"),
        (lambda g: g.Pow(g.x, g.x), "its exponent must be a constant"),
        (lambda g: g.Pow(g.x, 65.0), "exponents up to 64"),
        (lambda g: g.Elu(g.x, alpha=-1.0), r"node 1 \(Elu\): the parameters"),
        (lambda g: g.Gelu(g.x, approximate="fast"), "no approximation"),
        (lambda g: g.Shrink(g.x, lambd=0.5), "it jumps"),
        (lambda g: g.Add(g.x, [0.0, 0.0, 0.0, -np.inf]), "only as a mask"),
        (lambda g: g.Neg(g.Softmax(g.Where([False], g.x, -np.inf))), "hides a whole row"),
        (lambda g: g.Imputer(g.x, replaced_value_float=-1.0, domain=ML), "replaces the value -1"),
        (lambda g: g.LayerNormalization(g.x, [1.0], epsilon=-1.0), "epsilon is -1"),
        (lambda g: g.LayerNormalization(g.x, g.x), "operand 2 is computed"),
        (lambda g: g.LayerNormalization(g.Tile(g.x, [1, 2**13]), [1.0]), "limit is 16,384"),
        (lambda g: g.Attention(*[g.Unsqueeze(g.x, [0, 1])] * 3, softcap=2.0), "softcap"),
        (lambda g: g.Attention(*[g.Expand(g.x, [1, 1, 2**14, 4])] * 3), "limit"),
        (lambda g: g.MatMul(g.Expand(g.x, [2**14, 4]), g.Tile(g.x, [4, 2**12])), "limit"),
        (lambda g: g.Div(g.Tile(g.x, [2**14, 1]), g.Expand(g.x, [2**14, 1, 4])), "limit"),
        (lambda g: g.Neg(g.Softmax(g.Tile(g.x, [1, HUGE]))), "limit"),
        (lambda g: g.CumSum(g.Tile(g.x, [1, 2**14]), 1), "limit"),
        (lambda g: g.Gather(g.x, g.Range(0, HUGE**2, 1)), "limit"),
        (lambda g: g.Pad(g.x, [0, 1, 0, 0], -np.inf), "padding with infinity"),
        (lambda g: g.Pad(g.x, [0, HUGE**2, 0, 0]), "limit"),
        (lambda g: g.Tile(g.x, [HUGE, HUGE]), "limit"),
        (lambda g: g.Expand(g.x, [HUGE, HUGE, 4]), "limit"),
        (lambda g: g.Add(g.x, g.ConstantOfShape([HUGE, HUGE, 1])), "limit"),
        (lambda g: g.Conv(g.Reshape(g.x, [1, 1, 4]), [[[1.0]]], pads=[HUGE**2, 0]), "limit"),
        (lambda g: g.Relu(g.Expand(g.x, [HUGE, 4])), "computed values"),
        (lambda g: [g.Identity(g.x) for _ in range(MAX_NODES + 1)][-1], "limit of 10,000 nodes"),
    ],
)
def test_refusal_names_the_file_and_the_cause(tmp_path, build, message):
    graph, path = Graph([1, 4]), tmp_path / "bad.onnx"
    onnx.save(graph.model(build(graph)), path)
    with pytest.raises(InputError, match=message) as refusal:
        load_model(path)
    assert str(refusal.value).startswith(f"{path}: ")


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (Graph([1, "width"]), "only its first axis"),
        (Graph(None), "only its first axis"),
        (Graph([HUGE, HUGE, HUGE]), "limit"),
        (Graph([4], element=TensorProto.FLOAT16), "it is float16"),
        (Graph([4], opset=5), "6 or later"),
    ],
)
def test_unusable_input_or_opset(graph, message):
    with pytest.raises(InputError, match=message):
        graph.read(graph.Relu(graph.x))


def test_doubling_a_tensor_again_and_again_is_refused():
    graph = Graph([1])
    value = np.zeros(1, bool)
    for _ in range(64):
        value = graph.Concat(value, value, axis=0) if graph.nodes else graph.Identity(value)
    with pytest.raises(InputError, match="limit"):
        graph.read(value)


def test_a_value_defined_twice_is_refused():
    graph = Graph([1])
    graph.nodes += [helper.make_node(name, ["x"], ["y"]) for name in ("Relu", "Neg")]
    with pytest.raises(InputError, match="'y' is defined twice"):
        graph.read("y")


def test_files_that_are_missing_foreign_or_too_large(tmp_path, monkeypatch):
    monkeypatch.setattr(models, "MAX_ONNX_BYTES", 2**20)
    contents = {
        b"": "not a whole ONNX model",
        b"PK\x03\x04 a checkpoint": "a zip archive, not an ONNX model",
        gzip.compress(bytes(2**21)): "larger than the limit of 1 MiB",
        LFS_POINTER: "Git LFS pointer",
        gzip.compress(bytes(range(256)))[:50]: "cut short",
    }
    with pytest.raises(InputError, match="cannot be read"):
        load_model(tmp_path / "model.onnx")
    for content, message in contents.items():
        (tmp_path / "model.onnx").write_bytes(content)
        with pytest.raises(InputError, match=message):
            load_model(tmp_path / "model.onnx")


@pytest.mark.parametrize("name", ["model.nnet", "claim.vnnlib", "claim.toml", "proof.cert"])
def test_a_git_lfs_pointer_is_named_whatever_it_stands_for(tmp_path, name):
    (path := tmp_path / name).write_bytes(LFS_POINTER)
    loaders = {"model": load_model, "claim": load_specification, "proof": load_certificate}
    with pytest.raises(InputError, match="Git LFS pointer"):
        loaders[path.stem](path)


def test_memory_follows_the_file_and_not_its_limit(tmp_path):
    (path := tmp_path / "small").write_bytes(b"x" * 100)
    tracemalloc.start()
    content, peak = read_bytes(path, 2**30), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert content == b"x" * 100
    assert peak < 2**22


def field(number, payload):
    """A length-delimited protobuf field."""
    return bytes([number << 3 | 2]) + TensorProto(raw_data=payload).SerializeToString()[1:]


@pytest.mark.parametrize(
    "graph",
    [
        field(1, b"") * 10**5,  # nodes
        field(5, b"") * 10**5,  # initializers
        field(1, field(5, b"") * 10**5),  # attributes
        field(5, field(7, bytes(2**23 + 1))),  # packed integers
    ],
    ids=range(4),
)
def test_a_swarm_of_tiny_parts_is_refused_before_it_is_parsed(graph, monkeypatch):
    monkeypatch.setattr(file, "MAX_FIELDS", 2**15)
    monkeypatch.setattr(file, "without_weights", None)  # which would come next
    with pytest.raises(InputError, match="limit"):
        read_onnx(field(7, graph), EXPORTED)


def test_a_long_file_is_refused_by_its_start(tmp_path):
    packed = gzip.compress(field(7, field(1, b"") * 2**24), 1)
    (path := tmp_path / "model.onnx.gz").write_bytes(packed[:-100])  # so the end is never read
    with pytest.raises(InputError, match="limit of 10,000 nodes"):
        load_model(path)


def test_the_start_of_a_good_file_is_never_refused():
    content = (EXPORTED / "torch_legacy_batchnorm.onnx").read_bytes()
    for length in range(len(content)):
        check_start(content[:length])
    with pytest.raises(InputError, match="not a whole ONNX model"):
        check_start(bytes(100))


def test_a_sparse_initializer_is_refused_where_it_could_be_read():
    g = Graph([1])
    model = g.model(g.Mul(g.x, [1.0]))
    values, at = (onnx.numpy_helper.from_array(a, "c0") for a in (np.float32([5]), np.int64([0])))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, at, [1]))
    with pytest.raises(InputError, match="'c0' is a sparse initializer"):
        read_onnx(model.SerializeToString(), EXPORTED)


def test_side_files_come_only_from_the_models_folder(tmp_path):
    name, folder = "torch_dynamo_plain.onnx", tmp_path / "model"
    outside = shutil.copy(EXPORTED / f"{name}.data", tmp_path / "outside.data")
    folder.mkdir()
    (folder / "link.data").symlink_to(outside)
    (folder / "short.data").write_bytes(outside.read_bytes()[:-1])
    (folder / "pointer.data").write_bytes(LFS_POINTER)
    locations = {
        "pointer.data": "'pointer.data': this is a Git LFS pointer",
        "../outside.data": "outside the model's folder",
        str(outside): "outside the model's folder",
        "link.data": "outside the model's folder",
        "absent.data": "'absent.data' is missing; copy it beside the model",
        "short.data": "cut short",
    }
    for location, message in locations.items():
        model = onnx.load(EXPORTED / name, load_external_data=False)
        for entry in (e for tensor in model.graph.initializer for e in tensor.external_data):
            entry.value = location if entry.key == "location" else entry.value
        (folder / name).write_bytes(model.SerializeToString())
        with pytest.raises(InputError, match=message):
            load_model(folder / name)


def test_every_truncation_is_refused():
    content = (EXPORTED / "torch_legacy_batchnorm.onnx").read_bytes()
    for length in range(len(content)):
        with pytest.raises(InputError):
            read_onnx(content[:length], EXPORTED)


def damage_bytes(model, choose):
    content = bytearray(model.SerializeToString())
    for _ in range(choose.randint(1, 3)):
        content[choose.randrange(len(content))] = choose.choice([0, 1, 255, choose.randrange(256)])
    return bytes(content)


def damage_structure(model, choose):
    """Still valid protobuf, so the damage reaches the operators."""
    graph = model.graph
    node, odd = choose.choice(graph.node), choose.choice([0, 1, 2, 3, -1, -5, 2**40, -(2**63)])
    names = [v.name for v in [*graph.input, *graph.initializer]] + [n.output[0] for n in graph.node]
    match choose.randrange(7):
        case 0:
            node.domain, _, node.op_type = choose.choice(sorted(operators())).rpartition(".")
        case 1 if node.input:
            node.input[choose.randrange(len(node.input))] = choose.choice([*names, ""])
        case 2:
            del node.input[choose.randrange(4) :]
        case 3 if node.attribute:
            attribute = choose.choice(node.attribute)
            attribute.i, attribute.f = odd, odd
            attribute.ints[:] = [choose.choice([odd, 1]) for _ in range(choose.randrange(5))]
        case 4 if graph.initializer:
            tensor = choose.choice(graph.initializer)
            shape = choose.choice([tuple(tensor.dims), (), (0,), (1,), (2,), (0, 4), (1, 1, 1)])
            kind = choose.choice([np.float32, np.float64, np.int64, bool])
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.full(shape, kind(odd)), tensor.name))
        case 5:
            dimensions = graph.input[0].type.tensor_type.shape.dim
            del dimensions[choose.randrange(3) :]
            for _ in range(choose.randrange(3)):
                dimensions.add(dim_value=choose.choice([odd, 4]))
        case _:
            graph.output[0].name = choose.choice(names)
    return model.SerializeToString()


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("damage", [damage_bytes, damage_structure])
def test_damage_raises_only_input_errors(damage, seed=0, rounds=2500):
    originals = [path.read_bytes() for path in sorted(EXPORTED.glob("*.onnx"))]
    drawn = [make(np.random.default_rng(n)) for make in MAKERS + FUNCTIONS for n in range(8)]
    drawn += [spelled(case.build) for case in SPELLINGS.values()]
    drawn += [*map(whole_case, WHOLE_CASES), *map(jump_case, JUMP_CASES)]
    originals += [path.read_bytes() for path in sorted(SAMPLES.glob("*.onnx"))]
    for graph, output in [built(*case) for case in CASES.values()] + drawn:
        originals.append(graph.model(output).SerializeToString())
    choose, read = random.Random(seed), 0
    for _ in range(rounds):
        content = damage(onnx.load_from_string(choose.choice(originals)), choose)
        with contextlib.suppress(InputError):
            read_onnx(content, EXPORTED)
            read += 1
    assert 0.05 * rounds < read < 0.95 * rounds  # both the refusals and the whole reader were run
