"""TFLite Micro and LiteRT, the two runtimes of a `.tflite` file."""
