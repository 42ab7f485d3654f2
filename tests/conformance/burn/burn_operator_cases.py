"""Random operators, sequences, and the operators and modes that the standard lacks."""

from dataclasses import replace

import numpy as np
from burn_crates import Case
from burn_made_cases import SIZES
from burn_models import case_of, parse, runs_of
from nonstandard_nodes import FAMILIES, model_of, opset_of, tolerance_of


def distributions():
    """Moments of 40,000 draws, against their values in theory. Each may be 8 deviations off."""
    draws = {
        "RandomNormalLike<mean=3.0, scale=0.5>(x)": (3, 0.25),
        "RandomNormal<shape=[200, 200], dtype=10, scale=0.6>()": (0, 0.36),
        "RandomUniformLike<low=-1.0, high=0.5, dtype=11>(whole)": (-0.25, 1.5**2 / 12),
        "RandomUniform<shape=[40000], seed=1.0>()": (0.5, 1 / 12),
        "RandomUniformLike<low=2.0, high=2.0>(x)": (2, 0),
        "Bernoulli<dtype=9>(x)": (0.25, 0.25 * 0.75),
        "Multinomial<sample_size=40000>(logits)": (0.4, 0.44),
    }
    body = "whole = Cast<to=7>(x)  odds = Log({7.0, 2.0, 1.0, 0.0})  logits = Unsqueeze(odds, {0})"
    for i, draw in enumerate(draws):
        body += f"""
            drawn{i} = {draw}  wide{i} = Cast<to=1>(drawn{i})
            ymean{i} = ReduceMean<keepdims=0>(wide{i})  off{i} = Sub(wide{i}, ymean{i})
            square{i} = Mul(off{i}, off{i})  yvariance{i} = ReduceMean<keepdims=0>(square{i})
        """
    moments = [np.float32(moment) for pair in draws.values() for moment in pair]
    runs = [([np.full([2, 20000], 0.25, np.float32)], moments)]
    return Case("distributions", parse("float[n,m] x", body), runs, atol=0.03)


def random_shapes():
    body = """
        y1 = RandomNormalLike(x)  y2 = RandomUniformLike<dtype=11>(a)  y3 = Bernoulli<dtype=6>(x)
        y4 = Multinomial<dtype=7, sample_size=3>(x)
    """
    model = parse("float[n,m] x, float a", body, opset=17)
    runs = [
        (
            [np.zeros([n, 4], np.float32), np.float32(1)],
            [np.zeros([n, 4], "f4"), np.float64(0), np.zeros([n, 4], "i4"), np.zeros([n, 3], "i8")],
        )
        for n in (2, 0)
    ]
    return Case("random_shapes", model, runs, is_random=True)


def sequences_in_loops():
    """As PyTorch writes a loop that appends to lists."""
    body = """
        rows = SplitToSequence<keepdims=0>(x)  count = SequenceLength(rows)
        none = SequenceEmpty()  no_counts = SequenceEmpty<dtype=7>()
        start = SequenceAt(rows, {{-1}})
        y1, grown, y2, counts = Loop(count, , start, none, none, no_counts) <body = step (
            int64 i, bool go, float[] state, seq(float[]) a, seq(float[]) b, seq(int64[]) c
        ) => (bool go_on, float[] next, seq(float[]) a2, seq(float[]) b2, seq(int64[]) c2) {
            go_on = Identity(go)  row = SequenceAt(rows, i)  next = Add(state, row)
            end = Unsqueeze(i, {0})  part = Slice(next, {0}, end)  a2 = SequenceInsert(a, part)
            b2 = SequenceInsert(b, next, {{0}})  so_far = SequenceLength(b2)
            c2 = SequenceInsert(c, so_far)
        }>
        y3 = ConcatFromSequence<axis=0>(grown)  y4 = ConcatFromSequence<axis=-1, new_axis=1>(y2)
        y5 = ConcatFromSequence<axis=0, new_axis=1>(counts)
        many = Greater(count, {{1}})
        y6 = If(many) <then_branch = t () => (seq(float[]) p) { p = SequenceErase(rows, {{0}}) },
                       else_branch = e () => (seq(float[]) q) { q = SequenceEmpty() }>
        y7 = SplitToSequence<axis=1>(x, {{3}})  pair = SequenceConstruct(start, y1)
        longer = SequenceInsert(pair, y3, {{-1}})  y8 = SequenceErase(longer)
    """
    model = parse("float[n,m] x", body, opset=17)
    return case_of("sequences_in_loops", model, [*SIZES, {"n": 4, "m": 3}])


def spectra():
    body = "y1 = STFT(x, {{3}}, taper)  y2 = STFT<onesided=0>(x, {{4}}, , {{5}})"
    model = parse("float[n,m] x", body, "float[6] taper", opset=17)
    return case_of("spectra", model, [{"n": 1, "m": 20}, {"n": 2, "m": 9}])


def dropped_resize_mode():
    modes = [f'nearest_mode="{name}"' for name in ("ceil", "floor", "round_prefer_ceil")]
    modes += ["", 'mode="linear"', 'mode="cubic"']
    body = "none = Slice({1.0}, {0}, {0})  y = Squeeze<axes=[0]>(x)"
    for i, mode in enumerate(modes):
        settings = ", ".join(
            filter(None, [mode, 'coordinate_transformation_mode="tf_half_pixel_for_nn"'])
        )
        body += f" y{i} = Resize<{settings}>(x, none, scales)"
    model = parse("float[1,2,n,m] x, float[4] scales", body, opset=11)
    scales = ([1.5, 0.5], [2, 3], [0.7, 1])
    sizes = [{"n": 6, "m": 8, "scales": [1, 1, *pair]} for pair in scales]
    return case_of("dropped_resize_mode", model, sizes)


def lowered():
    for family, calls in FAMILIES.items():
        model, feeds = model_of(calls, opset_of(family))
        runs = runs_of(model, [list(feeds.values())])
        yield Case(f"lowered_{family}", model, runs, scaled_tolerance=tolerance_of(family))


def cases():
    sequences = sequences_in_loops()
    return [
        distributions(),
        random_shapes(),
        sequences,
        replace(sequences, name="sequences_ndarray", backend="NdArray"),
        spectra(),
        dropped_resize_mode(),
        *lowered(),
    ]
