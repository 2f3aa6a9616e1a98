"""Models as files: our own format, and ONNX."""
