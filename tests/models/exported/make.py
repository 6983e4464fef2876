"""Makes the models in this folder with the real exporters, and records each framework's outputs.

Run it in an environment of its own:

    pip install torch==2.13.0 onnxscript scikit-learn skl2onnx
    python tests/models/exported/make.py
"""

import json
from pathlib import Path

import numpy as np
import onnx
import torch
from skl2onnx import to_onnx
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from torch import nn

FOLDER = Path(__file__).parent
RANDOM = np.random.default_rng(0)
POINTS = (RANDOM.integers(-16, 17, (4, 4)) / 8).astype(np.float32)


class Wired(nn.Module):
    def __init__(self, forward, *parts):
        super().__init__()
        self.wiring, self.parts = forward, nn.ModuleList(parts)

    def forward(self, x):
        return self.wiring(x, *self.parts)


def dense(*middle, width=6, bias=True):
    return nn.Sequential(nn.Linear(4, width, bias), *middle, nn.Linear(width, 3, bias))


def trained_norm(kind, width):
    norm = kind(width)
    for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        nn.init.uniform_(values, 0.3, 2)
    return norm


def controller(x, net):
    scaled = (x[:, 1:] - torch.tensor([0.1, -0.2, 0.3])) / torch.tensor([0.7, 1.3, 3.0])
    return (2.5 * net(torch.cat([scaled, x[:, :1].abs()], 1))).clamp(-0.5, 0.5)


def residual(x, first, block, last):
    hidden = first(x).relu()
    return last((hidden + block(hidden)).relu())


def reordered(x, net):
    a, b = x.transpose(1, 2).reshape(x.size(0), -1).chunk(2, dim=1)
    return net(torch.cat([1 - b, -a], 1).unsqueeze(1)).squeeze(1)[:, [2, 0]]


def torch_models():
    """Each name's module and the shape of its input."""
    convolution = [nn.Conv2d(1, 2, 2, padding=1), trained_norm(nn.BatchNorm2d, 2), nn.ReLU()]
    return {
        "plain": (dense(nn.ReLU(), nn.Dropout(), nn.Linear(6, 20), nn.Linear(20, 6)), (1, 4)),
        "rank1": (dense(nn.LeakyReLU(0.2)), (4,)),
        "rank3": (dense(nn.PReLU(), bias=False), (1, 1, 4)),
        "smooth": (dense(nn.Sigmoid(), nn.Linear(6, 6), nn.Tanh()), (1, 4)),
        "batchnorm": (dense(trained_norm(nn.BatchNorm1d, 6), nn.ReLU6()), (1, 4)),
        "controller": (Wired(controller, dense(nn.ReLU())), (1, 4)),
        "residual": (Wired(residual, nn.Linear(4, 6), nn.Linear(6, 6), nn.Linear(6, 3)), (1, 4)),
        "view": (Wired(lambda x, net: net(x.view(x.size(0), -1)), dense(nn.ReLU())), (2, 2, 2)),
        "reordered": (Wired(reordered, dense(nn.ReLU())), (1, 2, 2)),
        "conv": (nn.Sequential(*convolution, nn.Conv2d(2, 3, 3), nn.Flatten()), (1, 1, 2, 2)),
        "softmax": (nn.Sequential(dense(nn.ReLU()), nn.Softmax(1)), (1, 4)),
        "argmax": (Wired(lambda x, net: net(x).argmax(1), dense(nn.ReLU())), (1, 4)),
        "float64": (dense(nn.ReLU()).double(), (1, 4)),
    }


def export_torch(expected):
    torch.manual_seed(0)
    for name, (module, shape) in torch_models().items():
        dtype = next(module.eval().parameters()).dtype
        example, is_batched = torch.zeros(shape, dtype=dtype), name == "view"
        for exporter in ("legacy", "dynamo"):
            options = {"dynamo": exporter == "dynamo", "input_names": ["x"], "verbose": False}
            if is_batched and exporter == "dynamo":
                options["dynamic_shapes"] = ({0: "batch"},)
            elif is_batched:
                options["dynamic_axes"] = {"x": {0: "batch"}}
            path = FOLDER / f"torch_{exporter}_{name}.onnx"
            torch.onnx.export(module, (example,), path, **options)
            drop_stack_traces(path)
            one = (1, *shape[1:]) if is_batched else shape
            outputs = [module(torch.tensor(x, dtype=dtype).reshape(one)) for x in POINTS]
            expected[path.name] = [y.flatten().tolist() for y in outputs]


def drop_stack_traces(path):
    """They name the folders of whoever ran this script."""
    model = onnx.load(path, load_external_data=False)
    for node in model.graph.node:
        node.ClearField("metadata_props")
    path.write_bytes(model.SerializeToString())
    side_file = path.with_name(f"{path.name}.data")
    if side_file.exists() and not side_file.stat().st_size:
        side_file.unlink()


def export_sklearn(expected):
    x = RANDOM.normal(0.3, 1.5, (200, 4)).astype(np.float32)
    sums, best = x.sum(axis=1), x[:, :3].argmax(axis=1)
    settings = {"hidden_layer_sizes": (6,), "max_iter": 300, "random_state": 0}
    estimators = {
        "regressor": make_pipeline(StandardScaler(), MLPRegressor(**settings)).fit(x, sums),
        "minmax": make_pipeline(MinMaxScaler(), MLPRegressor(**settings)).fit(x, sums),
        "classifier": MLPClassifier(**settings).fit(x, best),
        "named": MLPClassifier(**settings).fit(x, np.array(["ash", "elm", "oak"])[best]),
        "binary": MLPClassifier(activation="tanh", **settings).fit(x, (sums > 0).astype(int)),
    }
    for name, estimator in estimators.items():
        path = FOLDER / f"sklearn_{name}.onnx"
        path.write_bytes(to_onnx(estimator, x[:1], name=name).SerializeToString())
        predict = getattr(estimator, "predict_proba", estimator.predict)
        expected[path.name] = predict(POINTS).reshape(len(POINTS), -1).tolist()


def main():
    expected = {}
    export_torch(expected)
    export_sklearn(expected)
    rows = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in expected.items()]
    outputs = ",\n".join(rows)
    text = f'{{"inputs": {json.dumps(POINTS.tolist())}, "outputs": {{\n{outputs}\n}}}}\n'
    (FOLDER / "expected.json").write_text(text)


if __name__ == "__main__":
    main()
