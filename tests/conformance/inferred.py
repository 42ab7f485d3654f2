"""What the server infers of a model's values, and whether real values bear it out."""

import math
from dataclasses import dataclass, field
from fractions import Fraction

import ml_dtypes
import numpy as np
from harness import NUMPY_TYPES, dtype_name
from onnx_graphs import tensor_type

ELEMENT_TYPES = {
    **{name: np.dtype(dtype) for name, dtype in NUMPY_TYPES.items()},
    "F6_E2M3": np.dtype(ml_dtypes.float6_e2m3fn),
    "F6_E3M2": np.dtype(ml_dtypes.float6_e3m2fn),
    "F4": np.dtype(ml_dtypes.float4_e2m1fn),
    **{f"I{bits}": np.dtype(f"int{bits}") for bits in (2, 4)},
    **{f"U{bits}": np.dtype(f"uint{bits}") for bits in (2, 4)},
    "STRING": np.dtype(object),
}
FUNCTIONS = {
    "floor": math.floor,
    "min": min,
    "max": max,
    "broadcast": lambda a, b: b if a == 1 else a,
}


@dataclass
class Inferred:
    """A ValueType. `dims` holds numbers, symbols and None; any part may be None, for unknown."""

    kind: str | None = None
    dtype: str | None = None
    dims: list | None = None
    element: "Inferred | None" = None

    @staticmethod
    def of(value_type):
        kind = value_type.WhichOneof("kind")
        if kind in ("sequence", "optional"):
            return Inferred(kind, element=Inferred.of(getattr(value_type, kind)))
        if kind != "tensor":
            return Inferred(kind)
        dtype, dims = tensor_type(value_type)
        return Inferred(kind, dtype if value_type.tensor.dtype else None, dims)

    def is_static(self):
        return bool(self.dtype) and self.dims is not None and all(type(d) is int for d in self.dims)

    def contradiction(self, real, symbols):
        """Why this is false of `real`, an array, a list of them or None; or nothing."""
        if self.kind == "optional":
            return None if real is None else self.element.contradiction(real, symbols)
        if self.kind == "sequence":
            if not isinstance(real, list):
                return "is no sequence"
            faults = (self.element.contradiction(item, symbols) for item in real)
            return next(filter(None, faults), None)
        if self.kind != "tensor":
            return None
        if real is None or isinstance(real, list):
            return "is no tensor"
        real = np.asarray(real)
        dtype = np.dtype(object) if real.dtype.kind in "US" else real.dtype
        if self.dtype and ELEMENT_TYPES[self.dtype] != dtype:
            return f"is {dtype}, not {self.dtype}"
        if self.dims is not None and (
            len(self.dims) != real.ndim
            or any(
                evaluate(dim, symbols) not in (None, extent)
                for dim, extent in zip(self.dims, real.shape, strict=True)
            )
        ):
            return f"has shape {real.shape}, not {self.dims} with {symbols}"
        return None


def evaluate(dim, symbols):
    """A formula's value; None if it has a symbol that is no input's."""
    if not isinstance(dim, str):
        return dim
    try:
        return eval(dim, {**FUNCTIONS, **{name: Fraction(n) for name, n in symbols.items()}})
    except NameError:
        return None
    except ZeroDivisionError:
        return math.nan


@dataclass
class Inference:
    """A model's IR. Values go by the names that the file gives them."""

    graph: object
    outputs: dict = field(default_factory=dict)
    # The outputs of the main graph's nodes, and the types of the graph's outputs.
    types: dict = field(default_factory=dict)
    # Constants, folded or not, of types that NumPy can view.
    constants: dict = field(default_factory=dict)

    @property
    def operators(self):
        return [node.op_type for node in self.graph.nodes]

    def contradictions(self, values, symbols):
        """Everything inferred or folded that `values` prove wrong."""
        faults = [
            f"{name} {fault}"
            for name, inferred in self.types.items()
            if name in values and (fault := inferred.contradiction(values[name], symbols))
        ]
        for name, array in self.constants.items():
            real = np.asarray(values.get(name, array))
            if (array.dtype, array.shape, array.tobytes()) != (
                real.dtype,
                real.shape,
                real.tobytes(),
            ):
                faults.append(f"{name} is {real!r}, but was folded to {array!r}")
        return faults


def infer(graphs, model, **options):
    """`model` is anything that `graphs` can save."""
    name = graphs.save(model)
    graph = graphs.graph(name, **options)
    inference = Inference(graph)
    for output in graph.outputs:
        inference.outputs[output.original_name] = Inferred.of(output.type)
    for node in graph.nodes:
        for value in node.outputs:
            if value.original_name and not node.subgraph:
                inference.types[value.original_name] = Inferred.of(value.type)
    inference.types.update(inference.outputs)
    if viewable := [c.name for c in graph.constants if dtype_name(c.dtype) in NUMPY_TYPES]:
        tensors = graphs.server.read(
            name, view={"graph": options}, tensors=[{"name": key} for key in viewable]
        )
        arrays = {key: tensor.array for key, tensor in tensors.items()}
        names = [(constant.name, constant.original_name) for constant in graph.constants]
        names += [(output.value, output.original_name) for output in graph.outputs]
        inference.constants = {old: arrays[new] for new, old in names if old and new in arrays}
    return inference
