/// A rotary embedding: turns each element of the first half of the last axis, together with its
/// partner in the second half, by an angle.
pub fn rotary<const D: usize>(x: Tensor<D>, cos: Tensor<D>, sin: Tensor<D>) -> Tensor<D> {
    let half = x.dims()[D - 1] / 2;
    let [first, second] = [0, half].map(|start| section(x.clone(), D - 1, start, half));
    x * cos + Tensor::cat(vec![-second, first], D - 1) * sin
}

/// What is left of `x` once it is quantised to bytes: each element moves to the nearest of 256
/// even steps, which span all the elements and 0.
pub fn round_to_bytes<const D: usize>(x: Tensor<D>) -> Tensor<D> {
    if x.dims().contains(&0) {
        return x;
    }
    let low = x.clone().min().clamp_max(0).unsqueeze::<D>();
    let span = x.clone().max().clamp_min(0).unsqueeze::<D>() - low.clone();
    let step = (span.clone() / 255).mask_fill(span.equal_elem(0), 1);
    let zero = (-low / step.clone()).round();
    let bytes = ((x / step.clone()).round() + zero.clone()).clamp(0, 255);
    (bytes - zero) * step
}
