/// `x` in row-major order. With its `simd` feature, Flex 0.21 sums the second last axis of some
/// sliced or expanded views wrongly.
pub fn compact<B: Backend, const D: usize, K: BasicOps<B>>(x: Tensor<B, D, K>) -> Tensor<B, D, K> {
    let dims = x.dims();
    with_dims(flatten_at(x, 0), dims)
}

/// `x` with 0 for each negative element. Unlike Burn's own, it keeps NaN on every backend.
pub fn relu<B: Backend, const D: usize>(x: Tensor<B, D>) -> Tensor<B, D> {
    x.clone().mask_fill(x.lower_equal_elem(0), 0)
}

/// `ln(1 + exp(x))`, without overflow.
pub fn softplus<B: Backend, const D: usize>(x: Tensor<B, D>) -> Tensor<B, D> {
    activation::relu(x.clone()) + x.abs().neg().exp().log1p()
}

/// The remainder that has the sign of `x`.
pub fn float_remainder<B: Backend, const D: usize>(
    x: Tensor<B, D>,
    divisor: Tensor<B, D>,
) -> Tensor<B, D> {
    let dtype = x.dtype();
    let (x, divisor) = (x.cast(DType::F64), divisor.cast(DType::F64).abs());
    let small = x.clone().abs().lower(divisor.clone());
    let remainder = x.clone().abs().remainder(divisor) * x.clone().sign();
    remainder.mask_where(small, x).cast(dtype)
}

/// The greater of each pair, or NaN if either is.
pub fn maximum<B: Backend, const D: usize>(a: Tensor<B, D>, b: Tensor<B, D>) -> Tensor<B, D> {
    choose(b.clone().is_nan(), b.clone(), a.max_pair(b))
}

/// The lesser of each pair, or NaN if either is.
pub fn minimum<B: Backend, const D: usize>(a: Tensor<B, D>, b: Tensor<B, D>) -> Tensor<B, D> {
    choose(b.clone().is_nan(), b.clone(), a.min_pair(b))
}

/// Gives each of `axes` that is empty one place, holding `value`: Burn finds no extreme of nothing.
pub fn fill_if_empty<B: Backend, const D: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    axes: &[usize],
    value: impl ElementConversion,
) -> Tensor<B, D, K> {
    let mut dims = x.dims();
    for &axis in axes {
        dims[axis] = dims[axis].max(1);
    }
    match dims == x.dims() {
        true => x,
        false => Tensor::full(dims, value, (&x.device(), x.dtype())),
    }
}

/// `ln(sum(exp(x)))` over `axes`, without overflow.
pub fn log_sum_exp<B: Backend, const D: usize>(x: Tensor<B, D>, axes: &[usize]) -> Tensor<B, D> {
    let x = fill_if_empty(x, axes, f64::NEG_INFINITY);
    let peak = x.clone().max_dims(axes);
    let peak = peak.clone().mask_fill(peak.is_inf(), 0);
    (x - peak.clone()).exp().sum_dims(axes).log() + peak
}

/// The logarithm of the softmax. Burn's own adds the small terms to the 1 of the greatest, and so
/// gives 0 for a probability close to 1.
pub fn log_softmax<B: Backend, const D: usize>(x: Tensor<B, D>, axis: usize) -> Tensor<B, D> {
    let shifted = x.clone() - x.detach().max_dim(axis);
    let is_peak = shifted.clone().equal_elem(0);
    let peaks = shifted.zeros_like().mask_fill(is_peak, 1);
    let others = (shifted.clone().exp() - peaks.clone()).sum_dim(axis);
    shifted - (others + peaks.sum_dim(axis).sub_scalar(1)).log1p()
}

/// The mean over `axes` by one division, so that whole means come out exactly.
pub fn exact_mean<B: Backend, const D: usize>(x: Tensor<B, D>, axes: &[usize]) -> Tensor<B, D> {
    let count: usize = axes.iter().map(|&axis| x.dims()[axis]).product();
    x.sum_dims(axes) / count as f64
}

/// The mean over `axes` and the variance about it.
pub fn moments<B: Backend, const D: usize>(
    x: Tensor<B, D>,
    axes: &[usize],
) -> (Tensor<B, D>, Tensor<B, D>) {
    let x = compact(x);
    let mean = x.clone().mean_dims(axes);
    let variance = (x - mean.clone()).square().mean_dims(axes);
    (mean, variance)
}

/// `x` less the mean of its last axis. That changes nothing for a LayerNorm, but with its `simd`
/// feature Flex 0.21 finds the variance by a difference that cancels when the mean is large.
pub fn subtract_mean<B: Backend, const D: usize>(x: Tensor<B, D>) -> Tensor<B, D> {
    match x.dims().contains(&0) {
        true => x,
        false => x.clone() - x.mean_dim(D - 1),
    }
}

/// Gives each of `groups` runs of channels a mean of 0 and a variance of 1.
pub fn normalize_groups<B: Backend, const D: usize>(
    x: Tensor<B, D>,
    groups: usize,
    epsilon: f64,
) -> Tensor<B, D> {
    let dims = x.dims();
    let grouped = x.reshape([dims[0] as i64, groups as i64, -1]);
    let (mean, variance) = moments(grouped.clone(), &[2]);
    ((grouped - mean) / (variance + epsilon).sqrt()).reshape(dims)
}

/// The product of each pair of matrices. Flex broadcasts an empty batch against a batch of one
/// as if it held a matrix, and reads past its end.
pub fn batched_matmul<B: Backend, const D: usize, K: Numeric<B, Elem: Element>>(
    a: Tensor<B, D, K>,
    b: Tensor<B, D, K>,
) -> Tensor<B, D, K> {
    let (mut left, mut right) = (a.dims(), b.dims());
    if !left[..D - 2].contains(&0) && !right[..D - 2].contains(&0) {
        return a.matmul(b);
    }
    (left[D - 1], right[D - 2]) = (1, 1);
    Tensor::empty(common_shape(&[left, right]), (&a.device(), a.dtype()))
}

/// Runs `layer` on a batch that may be empty, past whose end Flex would read.
pub fn batched_linear<B: Backend, const D: usize>(
    layer: &Linear<B>,
    x: Tensor<B, D>,
) -> Tensor<B, D> {
    let mut dims = x.dims();
    if !dims.contains(&0) {
        return layer.forward(x);
    }
    dims[D - 1] = layer.weight.val().dims()[1];
    Tensor::empty(dims, (&x.device(), x.dtype()))
}

/// Sums `a * b` over `axes`, which are left with one place, through a matrix product.
pub fn contract<B: Backend, const D: usize, K: Numeric<B, Elem: Element>>(
    mut a: Tensor<B, D, K>,
    mut b: Tensor<B, D, K>,
    axes: &[usize],
) -> Tensor<B, D, K> {
    let (mut batch, mut rows, mut columns) = (Vec::new(), Vec::new(), Vec::new());
    for axis in 0..D {
        match (axes.contains(&axis), a.dims()[axis], b.dims()[axis]) {
            (true, 1, _) => b = compact(b).sum_dim(axis),
            (true, _, 1) => a = compact(a).sum_dim(axis),
            (true, _, _) => {}
            (false, _, 1) => rows.push(axis),
            (false, 1, _) => columns.push(axis),
            (false, _, _) => batch.push(axis),
        }
    }
    let order = |groups: [&[usize]; 4]| {
        let order = groups.concat();
        core::array::from_fn::<usize, D, _>(|i| order[i])
    };
    let (a_dims, b_dims) = (a.dims(), b.dims());
    let size = |dims: [usize; D], group: &[usize]| group.iter().map(|&axis| dims[axis]).product();
    let a = a.permute(order([&batch, &rows, axes, &columns]));
    let b = b.permute(order([&batch, axes, &columns, &rows]));
    let a = with_dims(
        a,
        [
            size(a_dims, &batch),
            size(a_dims, &rows),
            size(a_dims, axes),
        ],
    );
    let b = with_dims(
        b,
        [
            size(b_dims, &batch),
            size(b_dims, axes),
            size(b_dims, &columns),
        ],
    );

    let arranged = order([&batch, &rows, &columns, axes]);
    let dims = arranged.map(
        |axis| match (axes.contains(&axis), columns.contains(&axis)) {
            (true, _) => 1,
            (false, true) => b_dims[axis],
            (false, false) => a_dims[axis],
        },
    );
    let mut inverse = [0; D];
    for (place, axis) in arranged.into_iter().enumerate() {
        inverse[axis] = place;
    }
    with_dims(a.matmul(b), dims).permute(inverse)
}

/// The negative log likelihood of each of `labels`, and the weight that it was given.
pub fn label_losses<B: Backend, const D: usize, const L: usize>(
    log_probabilities: Tensor<B, D>,
    labels: Tensor<B, L, Int>,
    class_weights: Option<Tensor<B, 1>>,
    ignored_label: Option<i64>,
) -> (Tensor<B, L>, Tensor<B, L>) {
    let (dims, dtype) = (labels.dims(), log_probabilities.dtype());
    let labels = labels.cast(DType::I64);
    let ignored = labels.clone().equal_elem(ignored_label.unwrap_or(i64::MIN));
    let labels = labels.mask_fill(ignored.clone(), 0);
    let weights = match class_weights {
        Some(weights) => weights
            .select(0, labels.clone().reshape([-1]))
            .reshape(dims),
        None => Tensor::ones(dims, (&labels.device(), dtype)),
    };
    let picked = log_probabilities
        .reshape([0, 0, -1])
        .gather(1, labels.reshape([0, 1, -1]));
    let losses = picked.reshape(dims).neg() * weights.clone();
    (
        losses.mask_fill(ignored.clone(), 0),
        weights.mask_fill(ignored, 0),
    )
}

/// Repeats each slice of `axis` `block` times, up to `length` in all.
pub fn repeat_blocks<B: Backend, const D: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    axis: usize,
    block: usize,
    length: usize,
) -> Tensor<B, D, K> {
    take(x, axis, (0..length).map(|i| (i / block) as i64).collect())
}
