/// `count` classes for each row of `logits`, drawn by the softmax of that row.
pub fn multinomial<B: Backend>(
    logits: Tensor<B, 2>,
    count: usize,
    dtype: DType,
) -> Tensor<B, 2, Int> {
    let ([batch, classes], device) = (logits.dims(), logits.device());
    if batch == 0 {
        return Tensor::empty([0, count], (&device, dtype));
    }
    // With Gumbel noise added, each class is the greatest with just its probability.
    let options = (&device, logits.dtype());
    let uniform = Tensor::<B, 3>::random([batch, count, classes], Distribution::Default, options);
    let noisy = logits.reshape([batch, 1, classes]) - uniform.log().neg().log();
    noisy.argmax(2).reshape([batch, count]).cast(dtype)
}
