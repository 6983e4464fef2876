"""Train a cruise controller in Keras, and convert it to float32 and to int8. Needs tensorflow.

Inputs: the gap to the car ahead (m) and the closing speed (m/s). Output: acceleration (m/s²).
"""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

LOWEST, HIGHEST = np.array([0.0, -10.0]), np.array([80.0, 10.0])


def driver(states):
    """The behaviour to imitate: keep 25 m behind, within what the car can do."""
    gap, closing = states.T
    return np.clip(0.15 * (gap - 25) - 0.6 * closing, -6, 2)


def trained(states):
    middle, spread = (LOWEST + HIGHEST) / 2, (HIGHEST - LOWEST) / 4
    model = keras.Sequential(
        [
            keras.Input((2,), batch_size=1, name="state"),
            keras.layers.Dense(12, "relu"),
            keras.layers.Dense(12, "relu"),
            keras.layers.Dense(1),
        ]
    )
    model.compile(keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.02, 3000)), "mse")
    model.fit((states - middle) / spread, driver(states), batch_size=200, epochs=150, verbose=0)
    # Fold the scaling into the first layer, so that the model reads metres with no extra operator.
    weights, bias = model.layers[0].get_weights()
    model.layers[0].set_weights([weights / spread[:, None], bias - (middle / spread) @ weights])
    return model


def main():
    keras.utils.set_random_seed(0)
    states = np.random.default_rng(0).uniform(LOWEST, HIGHEST, (4000, 2)).astype(np.float32)
    converter = tf.lite.TFLiteConverter.from_keras_model(trained(states))
    Path("float.tflite").write_bytes(converter.convert())

    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([state[None]] for state in states)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    Path("int8.tflite").write_bytes(converter.convert())


if __name__ == "__main__":
    main()
