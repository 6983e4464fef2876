"""Models that are objects of another library. Each goes through that library's ONNX exporter."""
