"""Random graphs of shape arithmetic and layout, with ONNX Runtime's value for everything in them.

A graph grows a node at a time. Each is run as it is added, and dropped if ONNX Runtime refuses it,
so every graph is valid and each of its values is known.
"""

import random

import numpy as np
from onnx import helper, numpy_helper
from onnx_graphs import make_model, open_session, value

INT64 = np.iinfo(np.int64)
NUMBER_TYPES = [np.float32, np.float64, np.int64, np.int32, np.uint8]
CAST_TYPES = [*NUMBER_TYPES, np.float16, np.int8, np.uint64, np.bool_]
AWKWARD_FLOATS = [0.0, -0.0, 0.1, 1e-40, 3e38, np.inf, -np.inf, np.nan, 2.5, -1.5, 16777217.0]
MAX_ELEMENTS = 2000


def onnx_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def run_node(node, values):
    feeds = {name: values[name] for name in node.input if name}
    inputs = [value(name, array.shape, onnx_type(array.dtype)) for name, array in feeds.items()]
    return open_session(make_model([node], inputs, " ".join(node.output))).run(None, feeds)


class Refused(Exception):
    """The operator that was tried does not suit the values that were picked."""


class RandomGraph:
    def __init__(self, seed, steps=25):
        self.random = random.Random(seed)
        self.values = {}
        self.constants = {}
        self.nodes = []
        self.symbols = {name: self.random.randint(1, 7) for name in "abcd"}
        self.input_axes = {}
        for name in ("x", "y"):
            axes = self.random.choices("abcd", k=self.random.randint(1, 4))
            self.input_axes[name] = axes
            self.values[name] = self.array([self.symbols[axis] for axis in axes], np.float32)
        self.operands = ["x", "y"]
        growers = [getattr(self, name) for name in dir(self) if name.startswith("grow_")]
        for _ in range(steps):
            try:
                self.random.choice(growers)(self.pick())
            except Refused:
                continue

    def model(self, inputs):
        """With inputs that are "frozen", "static", "symbolic" or "anonymous"."""
        constants, declared = dict(self.constants), {}
        for name, axes in self.input_axes.items():
            shapes = {
                "static": self.values[name].shape,
                "symbolic": axes,
                "anonymous": [None] * len(axes),
            }
            if inputs == "frozen":
                constants[name] = self.values[name]
            else:
                declared[name] = shapes[inputs]
        outputs = " ".join(name for node in self.nodes for name in node.output)
        return make_model(self.nodes, declared, outputs, constants)

    def array(self, shape, dtype):
        count = int(np.prod(shape))
        if np.issubdtype(dtype, np.floating):
            pool = [self.random.uniform(-9, 9) for _ in range(60)] + AWKWARD_FLOATS
            pool = pool[: self.random.choice([60, None])]
        else:
            pool = range(-5 if np.issubdtype(dtype, np.signedinteger) else 0, 9)
        with np.errstate(over="ignore"):
            return np.array(self.random.choices(pool, k=count)).astype(dtype).reshape(shape)

    def constant(self, numbers, dtype=np.int64):
        name = f"c{len(self.values)}"
        self.values[name] = self.constants[name] = np.asarray(numbers, dtype)
        return name

    def add(self, op_type, *inputs, outputs=1, **attributes):
        names = [f"v{len(self.values) + i}" for i in range(outputs)]
        node = helper.make_node(op_type, inputs, names, **attributes)
        try:
            results = run_node(node, self.values)
        except Exception as error:  # ONNX Runtime's errors have no narrower base.
            raise Refused from error
        if any(result.size > MAX_ELEMENTS or result.ndim > 6 for result in results):
            raise Refused
        self.nodes.append(node)
        self.values.update(zip(names, results, strict=True))
        # Runtimes skip their checks on empty tensors, and so accept invalid nodes.
        self.operands += [name for name in names if self.values[name].size]
        return names[0]

    def pick(self):
        return self.random.choice(self.operands[-8:] + self.operands[:2])

    def rank(self, name):
        return self.values[name].ndim

    def axis(self, name, extra=0):
        rank = self.rank(name) + extra
        if rank == 0:
            raise Refused
        return self.random.randrange(-rank, rank)

    def extent(self, name, axis=None):
        """An extent of `name` as a vector of one, read at run time."""
        axis = self.axis(name) if axis is None else axis
        return self.add("Gather", self.add("Shape", name), self.constant([axis]))

    def integer(self, *numbers):
        """A vector of one: one of `numbers`, or something computed from a shape."""
        if self.random.random() < 0.6:
            return self.constant([self.random.choice(numbers)])
        extent = self.extent(self.pick())
        op_type = self.random.choice(["Add", "Sub", "Div", "Mod", "Min", "Max", "Identity", "Neg"])
        if op_type in ("Identity", "Neg"):
            return self.add(op_type, extent)
        return self.add(op_type, extent, self.constant([self.random.choice([-2, 1, 2, 3])]))

    def partner(self, name):
        """Something of the same type that is likely to broadcast with `name`."""
        real = self.values[name]
        alike = [other for other in self.operands if self.values[other].dtype == real.dtype]
        if self.random.random() < 0.4:
            return self.random.choice(alike)
        shape = [self.random.choice([1, extent]) for extent in real.shape]
        shape = shape[self.random.randint(0, len(shape)) :]
        return self.constant(self.array(shape, real.dtype), real.dtype)

    def grow_slice(self, x):
        bounds = (0, 1, 2, 5, -1, -2, -9, INT64.max, INT64.min, 2**31 - 1)
        step = self.random.choice([1, 1, 1, 2, 3, -1, -2, 2**40])
        start, end = self.integer(*bounds), self.integer(*bounds)
        self.add("Slice", x, start, end, self.constant([self.axis(x)]), self.constant([step]))

    def grow_reshape(self, x):
        parts = [self.extent(x, axis) for axis in range(self.rank(x))]
        self.random.shuffle(parts)
        if len(parts) > 1 and self.random.random() < 0.5:
            parts.append(self.add("Mul", parts.pop(), parts.pop()))
        parts[: self.random.randint(0, 2)] = [self.constant([self.random.choice([-1, -1, 0])])]
        parts += [self.constant([self.random.choice([1, 2])])] * self.random.randint(0, 1)
        self.add("Reshape", x, self.add("Concat", *parts, axis=0))

    def grow_layout(self, x):
        perm = self.random.sample(range(self.rank(x)), self.rank(x))
        self.random.choice(
            [
                lambda: self.add("Transpose", x, perm=perm or None),
                lambda: self.add("Flatten", x, axis=self.axis(x)),
                lambda: self.add("Unsqueeze", x, self.constant([self.axis(x, 1)])),
                lambda: self.add("Squeeze", x, self.constant([self.axis(x)])),
                lambda: self.add("Squeeze", x),
                lambda: self.add("Shape", x, start=self.axis(x, 2), end=self.axis(x, 2)),
                lambda: self.add("Size", x),
            ]
        )()

    def grow_concat_or_split(self, x):
        axis = self.axis(x)
        if self.random.random() < 0.5:
            self.add("Concat", x, self.random.choice([x, self.partner(x)]), axis=axis)
        else:
            count = self.random.randint(1, 3)
            self.add("Split", x, outputs=count, axis=axis, num_outputs=count)

    def grow_gather(self, x):
        indices = self.array(self.random.choice([[], [1], [2], [3], [2, 2]]), np.int64) % 4 - 2
        self.add("Gather", x, self.constant(indices), axis=self.axis(x))

    def grow_expand(self, x):
        """As torch exports expand(), where -1 keeps an extent."""
        kept = self.constant([-1] * self.rank(x))
        shape = self.add("Concat", self.integer(1, 2), kept, axis=0)
        one = numpy_helper.from_array(np.array([1]))
        ones = self.add("ConstantOfShape", self.add("Shape", shape), value=one)
        keeps = self.add("Equal", shape, self.add("Mul", ones, self.constant(-1)))
        self.add("Expand", x, self.add("Where", keeps, ones, shape))

    def grow_tile_or_pad(self, x):
        if self.rank(x) == 0:
            raise Refused
        if self.random.random() < 0.5:
            self.add("Tile", x, self.constant(self.random.choices([1, 1, 2], k=self.rank(x))))
        else:
            pads = self.add("Concat", self.constant([1]), self.extent(self.pick()), axis=0)
            self.add("Pad", x, pads, "", self.constant([self.axis(x)]))

    def grow_range(self, _):
        if self.random.random() < 0.3:
            bounds = (self.random.uniform(-1, 1), 3, self.random.choice([0.1, 0.25, 1 / 3]))
            dtype = self.random.choice([np.float32, np.float64])
            self.add("Range", *(self.constant(bound, dtype) for bound in bounds))
            return
        start, limit = (self.add("Squeeze", self.integer(0, 1, 7, -3)) for _ in range(2))
        self.add("Range", start, limit, self.constant(self.random.choice([1, 1, 2, -1, -3])))

    def grow_arithmetic(self, x):
        op_type = self.random.choice(["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max"])
        other = self.partner(x)
        attributes = {"fmod": self.random.randint(0, 1)} if op_type == "Mod" else {}
        divisor = self.values[other]
        if (
            op_type in ("Div", "Mod")
            and divisor.dtype.kind != "f"
            and np.isin(divisor, (0, -1)).any()
        ):
            raise Refused  # The processor may trap.
        self.add(op_type, x, other, **attributes)

    def grow_unary(self, x):
        self.add(self.random.choice(["Abs", "Neg", "Sqrt", "Reciprocal", "Floor", "Ceil"]), x)

    def grow_choice(self, x):
        tests = ["Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"]
        condition = self.add(self.random.choice(tests), x, self.partner(x))
        other = self.add("Not", self.partner(condition))
        condition = self.add(self.random.choice(["And", "Or", "Xor"]), condition, other)
        self.add("Where", condition, x, self.partner(x))

    def grow_cast(self, x):
        self.add("Cast", x, to=onnx_type(self.random.choice(CAST_TYPES)))

    def grow_clip(self, x):
        dtype = self.values[x].dtype
        self.add("Clip", x, *(self.constant(self.array([], dtype), dtype) for _ in range(2)))

    def grow_reduce(self, x):
        op_type = self.random.choice(["ReduceSum", "ReduceProd", "ReduceMin", "ReduceMax"])
        axes = [self.constant([self.axis(x)])] * self.random.randint(0, 1)
        self.add(op_type, x, *axes, keepdims=self.random.randint(0, 1))

    def grow_window(self, x):
        x = self.add("Reshape", self.random.choice("xy"), self.constant([1, 1, -1]))
        op_type = self.random.choice(["Conv", "ConvTranspose", "MaxPool", "AveragePool", "LpPool"])
        kernel = self.random.randint(1, 4)
        attributes = {
            "kernel_shape": [kernel],
            "strides": [self.random.randint(1, 3)],
            "dilations": [self.random.choice([1, 1, 2])],
            "auto_pad": self.random.choice(["NOTSET"] * 3 + ["VALID", "SAME_UPPER", "SAME_LOWER"]),
        }
        if attributes["auto_pad"] == "NOTSET":
            attributes["pads"] = [self.random.randrange(kernel) for _ in range(2)]
        padded = self.values[x].size + sum(attributes.get("pads", []))
        if padded <= (kernel - 1) * attributes["dilations"][0]:
            raise Refused  # ONNX Runtime pools all the same, against the specification.
        if op_type.endswith("Pool"):
            self.add(op_type, x, ceil_mode=self.random.randint(0, 1), **attributes)
        else:
            self.add(op_type, x, self.constant(np.ones((1, 1, kernel)), np.float32), **attributes)

    def grow_resize(self, x):
        scales = self.random.choices([1, 1, 2, 0.5, 0.7, 1.5, 1 / 3], k=self.rank(x))
        if not scales:
            raise Refused
        self.add("Resize", x, "", self.constant(scales, np.float32))
