/// `[batch, steps, heads * size]` as `[batch, heads, steps, size]`.
pub fn split_heads<B: Backend>(x: Tensor<B, 3>, heads: usize) -> Tensor<B, 4> {
    let [batch, steps, width] = x.dims();
    with_dims(x, [batch, steps, heads, width / heads]).swap_dims(1, 2)
}

/// `[batch, heads, steps, size]` as `[batch, steps, heads * size]`.
pub fn merge_heads<B: Backend>(x: Tensor<B, 4>) -> Tensor<B, 3> {
    let [batch, heads, steps, size] = x.dims();
    with_dims(x.swap_dims(1, 2), [batch, steps, heads * size])
}

/// Repeats each head of keys or values for the query heads that share it.
pub fn share_heads<B: Backend>(x: Tensor<B, 4>, query_heads: usize) -> Tensor<B, 4> {
    let heads = x.dims()[1];
    assert_eq!(
        query_heads % heads,
        0,
        "query heads must share key heads evenly"
    );
    match query_heads / heads {
        1 => x,
        sharers => repeat_blocks(x, 1, sharers, query_heads),
    }
}

/// The scaled product of each query with each key. The scale defaults to `1 / sqrt(size)`.
pub fn attention_scores<B: Backend>(
    query: Tensor<B, 4>,
    key: Tensor<B, 4>,
    scale: Option<f64>,
) -> Tensor<B, 4> {
    let [_, heads, _, size] = query.dims();
    let scale = scale.unwrap_or(1.0 / (size as f64).sqrt());
    query.matmul(share_heads(key, heads).transpose()) * scale
}

/// Adds `bias` to the scores, and hides the keys that it is too short for.
pub fn bias_scores<B: Backend>(scores: Tensor<B, 4>, bias: Tensor<B, 4>) -> Tensor<B, 4> {
    let missing = scores.dims()[3] as i64 - bias.dims()[3] as i64;
    let pads = [(0, 0), (0, 0), (0, 0), (0, missing.max(0))];
    scores + pad_constant(bias, pads, f64::NEG_INFINITY)
}

/// The softmax of each query's scores, or zeros if every key is hidden from it.
pub fn attention_weights<B: Backend>(scores: Tensor<B, 4>) -> Tensor<B, 4> {
    if scores.dims().contains(&0) {
        return scores;
    }
    let blind = scores.clone().max_dim(3).equal_elem(f64::NEG_INFINITY);
    activation::softmax(scores.mask_fill(blind.clone(), 0), 3).mask_fill(blind, 0)
}

/// Turns the pairs among the first `rotated` elements of each head, or among all, by the angles
/// of their step. A pair is neighbours if `interleaved`, else half of `rotated` apart.
pub fn rotate<B: Backend>(
    x: Tensor<B, 4>,
    cos: Tensor<B, 3>,
    sin: Tensor<B, 3>,
    rotated: Option<usize>,
    interleaved: bool,
) -> Tensor<B, 4> {
    let [batch, heads, steps, size] = x.dims();
    let rotated = rotated.unwrap_or(size);
    let half = rotated / 2;
    let (pair_axis, paired) = match interleaved {
        true => (4, [batch, heads, steps, half, 2]),
        false => (3, [batch, heads, steps, 2, half]),
    };
    let pairs = with_dims(section(x.clone(), 3, 0, rotated), paired);
    let [a, b] = [0, 1].map(|i| section(pairs.clone(), pair_axis, i, 1));
    let [cos, sin] = [cos, sin].map(|angles| angles.insert_axes::<5>(&[1, pair_axis]));
    let real = a.clone() * cos.clone() - b.clone() * sin.clone();
    let turned = Tensor::cat(vec![real, a * sin + b * cos], pair_axis);
    let turned = with_dims(turned, [batch, heads, steps, rotated]);
    Tensor::cat(vec![turned, section(x, 3, rotated, size - rotated)], 3)
}
