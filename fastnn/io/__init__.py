"""Models as files: our own format, the pickles of earlier releases, and ONNX."""
