"""An MLP as an ONNX model. It needs the `onnx` extra."""

import json

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, checker, helper, numpy_helper
from sklearn.utils.validation import check_is_fitted

from ..data.encoder import CLIP, InputEncoder
from ..data.target_encoders import MultilabelEncoder
from ..kernels.mlp import layer_views
from ..kernels.mlp.inputs import CENTRE, FACTOR
from ..mlp.classifier import MLPClassifier
from ..mlp.networks import Networks
from ..mlp.regressor import MLPRegressor

_OPSETS = {"": 17, "ai.onnx.ml": 3}
_IR_VERSION = 8
_OPERATORS = {
    "identity": "Identity",
    "relu": "Relu",
    "tanh": "Tanh",
    "logistic": "Sigmoid",
    "softmax": "Softmax",
    "exp": "Exp",
}


class _Graph:
    """A value is its name. Arrays and numbers that are given in place of one become constants."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: list[ValueInfoProto] = []
        self.outputs: list[ValueInfoProto] = []

    def __call__(self, operator: str, *values: ArrayLike, **attributes: object) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in values]
        name = f"/{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def _constant(self, value: ArrayLike) -> str:
        name = f"/constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self("Cast", value, to=_type(dtype))

    def input(self, name: str, dtype: DTypeLike, shape: list) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, _type(dtype), shape))
        return name

    def output(self, value: str, name: str, dtype: DTypeLike, shape: list) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, _type(dtype), shape))


def _type(dtype: DTypeLike) -> int:
    return TensorProto.STRING if np.dtype(dtype).kind in "OU" else helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _unscaled(graph: _Graph, encoder: InputEncoder, dtype: DTypeLike) -> str:
    """As `InputEncoder.unscaled_blocks`."""
    columns = []
    flags = []
    missing = []
    if encoder.columns.numeric:
        columns.append(graph.cast(graph.input("X", dtype, ["rows", len(encoder.columns.numeric)]), np.float64))
    if len(encoder.flagged_numbers):
        flags.append(graph("IsNaN", graph("Gather", columns[0], encoder.flagged_numbers, axis=1)))
    for column, texts in encoder.columns.categories.items():
        cells = graph.input(f"category:{encoder.columns.names[column]}", object, ["rows"])
        keys = {"keys_strings": texts, "values_int64s": range(len(texts)), "default_int64": -1}
        codes = graph("Unsqueeze", graph("LabelEncoder", cells, domain="ai.onnx.ml", **keys), [1])
        missing.append(graph("Less", codes, 0))
        indicators = graph.cast(graph("Equal", codes, np.arange(len(texts))), np.float64)
        columns.append(graph("Where", missing[-1], np.nan, indicators))
    flags += [missing[index] for index in encoder.flagged_categories]
    return graph("Concat", *columns, *(graph.cast(flag, np.float64) for flag in flags), axis=1)


def _scaled(graph: _Graph, encoder: InputEncoder, values: str) -> str:
    centre, factor = encoder.scaling[[CENTRE, FACTOR], : encoder.n_inputs]
    values = graph("Mul", graph("Sub", values, centre), factor)
    if encoder.enabled:
        values = graph("Where", graph("IsNaN", values), 0.0, values)
    if not encoder.clips:
        return values
    held = graph("Clip", values, -CLIP, CLIP)
    return graph("Sub", held, graph("Mul", graph("Mul", graph("Mul", held, held), held), 1 / (3 * CLIP**2)))


def _outputs(graph: _Graph, networks: Networks, inputs: str) -> str:
    """The networks run as one batch of products, and are averaged before the output activation."""
    values = graph.cast(inputs, networks.parameters.dtype)
    members = [layer_views(row, networks.layout) for row in networks.parameters]
    for depth, layers in enumerate(map(np.array, zip(*members, strict=True))):
        values = graph(_OPERATORS[networks.activation], values) if depth else values
        values = graph("Add", graph("MatMul", values, layers[:, :-1]), layers[:, -1:])
    mean = graph("ReduceMean", values, axes=[0], keepdims=0)
    return graph(_OPERATORS[networks.output], graph.cast(mean, np.float64))


def _classify(graph: _Graph, model: MLPClassifier, outputs: str, dtype: DTypeLike) -> None:
    shape = ["rows", len(model.classes_)]
    if isinstance(model._state_.target_encoder, MultilabelEncoder):
        graph.output(graph.cast(graph("Greater", outputs, 0.5), np.int64), "label", np.int64, shape)
    else:
        if len(model.classes_) == 2:
            outputs = graph("Concat", graph("Sub", 1.0, outputs), outputs, axis=1)
        classes = model.classes_ if model.classes_.dtype.kind in "biuf" else model.classes_.astype(str).astype(object)
        numbers = graph("ArgMax", outputs, axis=1, keepdims=0)
        graph.output(graph("Gather", classes, numbers), "label", classes.dtype, ["rows"])
    graph.output(graph.cast(outputs, dtype), "probabilities", dtype, shape)


def to_onnx(model: MLPClassifier | MLPRegressor, dtype: DTypeLike = "float64") -> ModelProto:
    """A fitted MLP with its scaling and its handling of missing values, in opset 17.

    Parameters
    ----------
    model : MLPClassifier or MLPRegressor
    dtype : {"float64", "float32"}
        Of the numeric inputs and outputs.

    Returns
    -------
    model : onnx.ModelProto
        Its input "X" has the numeric columns in order, with NaN for missing values. Each categorical column is a vector
        of strings named "category:" and its name. The outputs are "label" and "probabilities", or "prediction".
    """
    if not isinstance(model, MLPClassifier | MLPRegressor):
        raise TypeError(f"to_onnx takes an MLPClassifier or an MLPRegressor; got {type(model).__name__}.")
    check_is_fitted(model)
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64; got {dtype!r}.")
    graph = _Graph()
    encoder = model._state_.input_encoder
    outputs = _outputs(graph, model._state_.networks, _scaled(graph, encoder, _unscaled(graph, encoder, dtype)))
    if isinstance(model, MLPClassifier):
        _classify(graph, model, outputs, dtype)
    else:
        values = graph.cast(graph("Add", graph("Mul", outputs, model.target_scale_), model.target_mean_), dtype)
        is_single = model.n_outputs_ == 1
        shape = ["rows"] if is_single else ["rows", model.n_outputs_]
        graph.output(graph("Squeeze", values, [1]) if is_single else values, "prediction", dtype, shape)
    exported = helper.make_model(
        helper.make_graph(graph.nodes, type(model).__name__, graph.inputs, graph.outputs, graph.constants),
        producer_name="fastnn",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
    )
    helper.set_model_props(
        exported, {"columns": json.dumps([str(encoder.columns.names[c]) for c in encoder.columns.numeric])}
    )
    checker.check_model(exported)
    return exported
