"""Export the samples, with what their own libraries give. Needs torch, onnxscript and skl2onnx."""

import json
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import torch
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier, SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from torch import nn
from torch.ao import quantization

HERE, ROWS = Path(__file__).parent, 6
random, expected = np.random.default_rng(0), {}
torch.manual_seed(0)

table = pd.DataFrame(
    {
        "income": random.normal(size=99).astype(np.float32),
        "late": random.integers(0, 5, 99),
        "term": random.choice([12, 36, 60], 99),
        "home": random.choice(["own", "rent", "with parents"], 99).astype(object),
    }
)
risk = table.income - table.late / 2 + (table.home == "own") + table.term / 30
ESTIMATORS = {
    "logistic": (LogisticRegression(), risk > 0.5, "predict_proba"),
    "multinomial": (LogisticRegression(), np.digitize(risk, [0, 1]), "predict_proba"),
    "one_vs_rest": (
        OneVsRestClassifier(LogisticRegression()),
        np.digitize(risk, [0, 1]),
        "predict_proba",
    ),
    "sgd": (SGDClassifier(loss="log_loss", alpha=0.1), np.digitize(risk, [0, 1]), "predict_proba"),
    "scores": (RidgeClassifier(), np.digitize(risk, [0, 1]), "decision_function"),
    "ridge": (Ridge(), risk, "predict"),
}
for name, (last, targets, method) in ESTIMATORS.items():
    imputer = SimpleImputer(strategy="most_frequent", missing_values="")
    text = OrdinalEncoder() if name == "ridge" else make_pipeline(imputer, OneHotEncoder())
    columns = make_column_transformer(
        (StandardScaler(), ["income"]),
        (StandardScaler(), ["late"]),
        (OneHotEncoder(drop="first"), ["term"]),
        (text, ["home"]),
    )
    model, rows = make_pipeline(columns, last).fit(table, targets), table[:ROWS]
    (HERE / f"sklearn_{name}.onnx").write_bytes(to_onnx(model, rows).SerializeToString())
    outputs = getattr(model, method)(rows).reshape(ROWS, -1)
    expected[f"sklearn_{name}"] = rows.to_numpy().tolist(), outputs.tolist()


class Mixed(nn.Module):
    """An embedding, one-hot codes, assignment to slices, a ReLU's gradient and a sign."""

    def __init__(self):
        super().__init__()
        self.embedding, self.first, self.last = nn.Embedding(5, 2), nn.Linear(2, 3), nn.Linear(3, 1)

    def forward(self, x, codes):
        z = self.first(x + self.embedding(codes[:, 0]))
        y = torch.zeros_like(z)
        y[:, :2] = ((z > 0).float() * self.last.weight) @ self.first.weight
        y[:, 2] += z.sign().sum(1)
        return y + nn.functional.one_hot(codes[:, 1], 3)


def export(name, module, inputs, **options):
    path = HERE / f"{name}.onnx"
    torch.onnx.export(module, tuple(x[:1] for x in inputs), path, external_data=False, **options)
    saved = onnx.load(path)
    for node in saved.graph.node:  # they hold paths of this machine
        node.ClearField("metadata_props")
        node.ClearField("doc_string")
    onnx.save(saved, path)
    rows = torch.cat([x.double() for x in inputs], 1)
    expected[name] = rows.tolist(), module(*inputs).tolist()


inputs = torch.randn(ROWS, 2), torch.randint(3, (ROWS, 2))
export("torch_dynamo_mixed", Mixed().eval(), inputs, dynamo=True)
export("torch_legacy_mixed", Mixed().eval(), inputs, dynamo=False)

layers = nn.Linear(2, 4), nn.ReLU(), nn.Linear(4, 2)
plain = nn.Sequential(*layers).eval()
options = {"dynamo": False, "opset_version": 17, "export_modules_as_functions": True}
export("torch_legacy_functions", plain, inputs[:1], **options)

aware = nn.Sequential(quantization.QuantStub(), *layers, quantization.DeQuantStub()).train()
aware.qconfig = quantization.get_default_qat_qconfig("fbgemm", version=0)
quantization.prepare_qat(aware, inplace=True)(torch.randn(64, 2))
export(
    "torch_legacy_aware",
    aware.apply(quantization.disable_observer).eval(),
    inputs[:1],
    dynamo=False,
)

lines = (f"{json.dumps(name)}: {json.dumps(runs)}" for name, runs in expected.items())
(HERE / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
