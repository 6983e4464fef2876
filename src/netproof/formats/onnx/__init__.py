"""ONNX in and out: `reader` walks a graph, its operators record `steps`, `layers` joins them."""
