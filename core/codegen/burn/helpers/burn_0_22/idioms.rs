/// A rotary embedding: turns each element of the first half of the last axis, together with its
/// partner in the second half, by an angle.
pub fn rotary<const D: usize>(x: Tensor<D>, cos: Tensor<D>, sin: Tensor<D>) -> Tensor<D> {
    let half = x.dims()[D - 1] / 2;
    let [first, second] = [0, half].map(|start| section(x.clone(), D - 1, start, half));
    x * cos + Tensor::cat(vec![-second, first], D - 1) * sin
}

/// `softmax(query @ key * scale + bias) @ value`. Long inputs go a block of queries at a time, so
/// that their scores stay in the processor's cache.
pub fn attend<const D: usize>(
    query: Tensor<D>,
    key: Tensor<D>,
    value: Tensor<D>,
    scale: f64,
    bias: Option<Tensor<D>>,
    softmax: fn(Tensor<D>, usize) -> Tensor<D>,
) -> Tensor<D> {
    const BLOCK_SCORES: usize = 1 << 21;
    const LEAST_BLOCK_QUERIES: usize = 64;
    let queries = query.dims()[D - 2];
    let scores_per_query = query.dims()[..D - 2].iter().product::<usize>() * key.dims()[D - 1];
    let block = (BLOCK_SCORES / scores_per_query.max(1)).max(LEAST_BLOCK_QUERIES);
    let attend_from = |start: usize| {
        let rows = |x: &Tensor<D>| match x.dims()[D - 2] == queries {
            true => section(x.clone(), D - 2, start, block.min(queries - start)),
            false => x.clone(),
        };
        let mut scores = batched_matmul(rows(&query), key.clone());
        if scale != 1.0 {
            scores = scores * scale;
        }
        if let Some(bias) = &bias {
            scores = scores + rows(bias);
        }
        batched_matmul(softmax(scores, D - 1), value.clone())
    };
    match queries <= block {
        true => attend_from(0),
        false => Tensor::cat(
            (0..queries).step_by(block).map(attend_from).collect(),
            D - 2,
        ),
    }
}

/// The softmax, with zeros in the place of NaN, as for a query from which every key is hidden.
pub fn softmax_or_zero<const D: usize>(scores: Tensor<D>, axis: usize) -> Tensor<D> {
    let weights = activation::softmax(scores, axis);
    weights.clone().mask_fill(weights.is_nan(), 0)
}

/// What is left of `x` once it is quantised to bytes: each element moves to the nearest of 256
/// even steps, which span all the elements and 0.
pub fn round_to_bytes<const D: usize>(x: Tensor<D>) -> Tensor<D> {
    if x.dims().contains(&0) {
        return x;
    }
    let low = x.clone().min().clamp_max(0).unsqueeze::<D>();
    let span = x.clone().max().clamp_min(0).unsqueeze::<D>() - low.clone();
    let step = span / 255;
    let step = step.clone().mask_fill(step.equal_elem(0), 1);
    let zero = (-low / step.clone()).round();
    let bytes = ((x / step.clone()).round() + zero.clone()).clamp(0, 255);
    (bytes - zero) * step
}

/// Moves each element to the nearest of 256 multiples of `step`, from `least` times it on.
pub fn round_to_steps<const D: usize>(x: Tensor<D>, step: f32, least: i32) -> Tensor<D> {
    (x / step).round().clamp(least, least + 255) * step
}
