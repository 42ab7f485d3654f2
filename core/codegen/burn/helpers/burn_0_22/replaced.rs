/// The mean over `axes` and the variance about it.
pub fn moments<const D: usize>(x: Tensor<D>, axes: &[usize]) -> (Tensor<D>, Tensor<D>) {
    let mean = x.clone().mean_dims(axes);
    let variance = (x - mean.clone()).square().mean_dims(axes);
    (mean, variance)
}

/// The same bits as another type of the same width.
pub fn bit_cast<const D: usize, From: Basic, To: Basic>(
    x: Tensor<D, From>,
    dtype: DType,
) -> Tensor<D, To> {
    let device = x.device();
    let (bytes, shape, _) = x.into_data().into_parts();
    let data = TensorData::from_bytes(bytes, shape, dtype);
    Tensor::from_data(data, (&device, dtype))
}
