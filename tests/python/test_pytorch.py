"""Real PyTorch modules as models. They are skipped unless torch and onnxscript are installed."""

import sys

import numpy as np
import pytest

import netproof
from netproof import InputError

torch = pytest.importorskip("torch")
pytest.importorskip("onnxscript")
nn, X = torch.nn, torch.tensor([[0.5, -1.0, 2.0]])


class Custom(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.calls = function, 0
        self.linear, self.table = nn.Linear(3, 2), nn.Embedding(4, 2)
        self.register_buffer("state", torch.zeros(2))

    def forward(self, *arguments):
        self.calls += 1
        return self.function(self, *arguments)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_a_module_and_its_program_get_the_verdicts_of_its_outputs():
    module = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 1)).eval()
    corners = torch.cartesian_prod(*[torch.tensor([0.0, 1.0])] * 3)
    most, program = module(corners).max().item(), torch.onnx.export(module, (X,), dynamo=True)
    for gap, verdict in (0.001, "holds"), (-0.001, "violated"):
        claim = {"region": [{"bounds": [0, 1], "conditions": [f"y0 <= {most + gap}"]}]}
        assert netproof.verify(module, claim, example=corners).verdict == verdict
        assert netproof.verify(program, claim).verdict == verdict


def test_codes_of_an_embedding_stay_and_the_module_is_left_as_it_was():
    module = Custom(lambda m, x, code: m.linear(x) + m.table(code))
    x, codes = torch.randn(20, 3), torch.arange(20) % 4
    labels, random = module(x, codes).argmax(1), torch.get_rng_state()
    rows = np.c_[x.numpy(), codes.numpy()]
    found = netproof.certify(module, rows, labels, 1, example=(x, codes))
    assert module.training and module.calls == 1 and torch.equal(random, torch.get_rng_state())
    reach = (module.linear.weight[0] - module.linear.weight[1]).abs().sum()
    is_safe = module(x, codes).diff().abs()[:, 0] > reach
    assert [v == "holds" for v in found.verdicts] == is_safe.tolist() and 0 < found.holds < 20


def test_a_batch_whose_rows_mix_is_read_whole():
    module = Custom(lambda m, x: m.linear(x - x.mean(0)))
    assert netproof.load(module, example=torch.randn(3, 3)).inputs == 9


@pytest.mark.parametrize(
    "function",
    [
        lambda m, x: x - x.mean(0),
        lambda m, x: x + 1e-7 * x.sum(0),
        lambda m, x: x + (x.sum(0) - 1e4).relu(),
        lambda m, x: (x * len(x)).clamp(min=1e4),
        lambda m, x: x.softmax(0),
    ],
)
def test_rows_that_mix_are_read_whole_whatever_the_example(function):
    assert netproof.load(Custom(function), example=torch.zeros(3, 3)).inputs == 9


def test_attention_is_cut_to_a_row_only_along_its_batch():
    layers = [nn.TransformerEncoderLayer(2, 1, 2, batch_first=x).eval() for x in (False, True)]
    assert [netproof.load(m, example=torch.zeros(3, 2, 2)).inputs for m in layers] == [12, 4]


def test_quantised_weights_are_read():
    def function(m, x):
        return x @ torch.fake_quantize_per_tensor_affine(m.linear.weight, 0.01, 0, -128, 127).T

    module = Custom(function)
    most = module(torch.eye(3))[:, 0].relu().sum().item()
    model = netproof.load(module, example=X)
    for gap, verdict in (0.001, "holds"), (-0.001, "violated"):
        claim = {"region": [{"bounds": [0, 1], "conditions": [f"y0 <= {most + gap}"]}]}
        assert netproof.verify(model, claim, arithmetic="real").verdict == verdict


def test_float64_has_no_float32_verdict():
    claim = {"region": [{"bounds": [0, 1], "conditions": ["y0 <= 9"]}]}
    found = netproof.verify(nn.Linear(3, 1).double(), claim, example=[[0, 0, 0]])
    assert [result.verdict for result in found.results.values()] == ["holds", "unknown"]


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda m, x: nn.functional.dropout(x, 1e-9, m.training), "eval"),
        (lambda m, x: nn.functional.dropout(x, 1e-9, True), "training mode"),
        (lambda m, x: m.linear(x) if x.sum() < 1e30 else -m.linear(x), "control flow"),
        (lambda m, x: m.linear(x) + m.state.add_(1e-9), "changes its 'state'"),
        (lambda m, x: m.linear(x) + m.calls, "where its export gives"),
        (lambda m, x: x if torch.compiler.is_exporting() else x.clamp(-50, 50), "its export gives"),
        (lambda m, x: m.linear(x[:, :2]), "fails on the example"),
    ],
)
def test_what_an_export_would_falsify_is_refused(function, words):
    with pytest.raises(InputError, match=words):
        netproof.load(Custom(function), example=X)


def test_batch_normalisation_in_training_is_refused_and_learns_nothing():
    module = nn.BatchNorm1d(3)
    with pytest.raises(InputError, match="eval"):
        netproof.load(module, example=torch.randn(5, 3))
    assert module.training and module.num_batches_tracked == 0


def test_a_missing_exporter_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(InputError, match="pip install onnxscript"):
        netproof.load(nn.Linear(3, 1), example=X)
