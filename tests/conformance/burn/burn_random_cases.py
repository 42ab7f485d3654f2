"""Convolutions, pools and resizings with attributes drawn at random, on dynamic extents."""

import random

from burn_models import case_of, parse

NODES_PER_CASE = 24


def draw(choices, rank):
    return [random.choice(choices) for _ in range(rank)]


def window(rank, dilates=True):
    """A kernel and its attributes. Pads are smaller than the kernel, as ONNX Runtime demands."""
    kernel = draw([1, 2, 3], rank)
    # ONNX Runtime lets SAME pads go negative where a stride passes the kernel.
    same = random.random() < 0.25
    strides = [random.randint(1, size if same else 3) for size in kernel]
    text = f"kernel_shape={kernel}, strides={strides}"
    if same:
        return kernel, strides, f'{text}, auto_pad="SAME_{random.choice(["UPPER", "LOWER"])}"'
    before = [random.randrange(size) for size in kernel]
    after = before if random.random() < 0.5 else [random.randrange(size) for size in kernel]
    dilations = draw([1, 1, 2], rank) if dilates else [1] * rank
    return kernel, strides, f"{text}, pads={before + after}, dilations={dilations}"


def convolution(i, rank, weights):
    kernel, strides, attributes = window(rank)
    groups, op = random.choice([1, 2, 4]), random.choice(["Conv", "ConvTranspose"])
    if op == "ConvTranspose" and "auto_pad" not in attributes:
        attributes += f", output_padding={[random.randrange(stride) for stride in strides]}"
    weights += [f"float{[4, 4 // groups, *kernel]} w{i}", f"float[4] b{i}"]
    bias = random.choice(["", f", b{i}"])
    # A weight that depends on the input has no layer to own it.
    weight = random.choice([f"w{i}", f"v{i}"])
    return f"v{i} = Mul(w{i}, gain)  y{i} = {op}<group={groups}, {attributes}>(x, {weight}{bias})"


def pool(i, rank, _):
    op = random.choice(["MaxPool", "MaxPool", "AveragePool", "AveragePool", "LpPool"])
    attributes = window(rank)[2]
    if "auto_pad" not in attributes:
        attributes += f", ceil_mode={random.randrange(2)}"
    if op == "AveragePool":
        attributes += f", count_include_pad={random.randrange(2)}"
    if op == "MaxPool" and random.random() < 0.3:
        return f"y{i}, yi{i} = MaxPool<{attributes}, storage_order={random.randrange(2)}>(x)"
    return f"y{i} = {op}<{attributes}>(x)"


def resize(i, rank, _):
    mode = random.choice(["nearest", "linear", "cubic"] if rank == 2 else ["nearest", "linear"])
    sources = ["half_pixel", "pytorch_half_pixel", "asymmetric", "half_pixel_symmetric"]
    if random.random() < 0.5:
        amounts = f"{{1.0, 1.0, {str(draw([0.4, 0.5, 1.0, 1.3, 2.0, 3.0], rank))[1:-1]}}})"
    else:
        amounts = f", size{i})"
        sources.append("align_corners")
    attributes = f'mode="{mode}", coordinate_transformation_mode="{random.choice(sources)}"'
    if mode == "nearest":
        rounding = random.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
        attributes += f', nearest_mode="{rounding}"'
    elif mode == "cubic":
        attributes += f", exclude_outside={random.randrange(2)}, cubic_coeff_a=-0.5"
    return f"""
        head{i} = Shape<end=2>(x)
        size{i} = Concat<axis=0>(head{i}, {{{str(draw([1, 3, 7, 12, 20], rank))[1:-1]}}})
        y{i} = Resize<{attributes}>(x, , {amounts}
    """


def random_case(make, rank, seed):
    random.seed(seed)
    weights = []
    body = " ".join(make(i, rank, weights) for i in range(NODES_PER_CASE))
    inputs = f"float[n,4,{','.join('abc'[:rank])}] x, float gain"
    sizes = [{"n": 2, "a": 7, "b": 6, "c": 5}, {"n": 1, "a": 10, "b": 9, "c": 6}]
    name = f"random_{make.__name__}_{rank}d_{seed}"
    return case_of(name, parse(inputs, body, ", ".join(weights)), sizes)


def cases(seeds=(0,)):
    kinds = [(make, rank) for make in (convolution, pool) for rank in (1, 2, 3)]
    kinds += [(resize, 2), (resize, 3)]
    return [random_case(make, rank, seed) for make, rank in kinds for seed in seeds]
