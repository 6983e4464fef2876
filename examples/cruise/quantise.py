"""Quantise the tutorial's cruise controller to int8. Needs onnx and onnxruntime."""

import argparse

import numpy as np
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

LOWEST, HIGHEST = [0.0, -10.0], [80.0, 10.0]


class States(CalibrationDataReader):
    def __init__(self, states):
        self.rest = iter(states.astype(np.float32))

    def get_next(self):
        return next(({"state": state[None]} for state in self.rest), None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the float model")
    parser.add_argument("out", help="the ONNX file to write")
    parser.add_argument("--rare-states", type=int, default=0, help="samples from the whole range")
    arguments = parser.parse_args()

    random = np.random.default_rng(0)
    ordinary = random.normal([25.0, 0.0], [6.0, 1.5], (200, 2))
    rare = random.uniform(LOWEST, HIGHEST, (arguments.rare_states, 2))
    unsigned = QuantType.QUInt8
    states = States(np.vstack([ordinary, rare]))
    # With int8 weights, onnxruntime's sums may saturate on some processors. With uint8 they cannot.
    quantize_static(
        arguments.model,
        arguments.out,
        states,
        per_channel=True,
        activation_type=unsigned,
        weight_type=unsigned,
    )


if __name__ == "__main__":
    main()
