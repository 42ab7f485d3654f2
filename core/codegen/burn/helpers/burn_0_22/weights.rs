/// The rows of `layer` that `indices` of any rank name; negative ones count from the end.
pub fn embed<const I: usize, const R: usize>(
    layer: &Embedding,
    indices: Tensor<I, Int>,
) -> Tensor<R> {
    let [rows, width] = layer.weight.dims();
    let mut dims = [width; R];
    dims[..I].copy_from_slice(&indices.dims());
    if dims.contains(&0) {
        return Tensor::empty(dims, (&indices.device(), layer.weight.dtype()));
    }
    let indices = from_start(indices, rows).reshape([1, -1]);
    layer.forward(indices).reshape(dims)
}

/// Each row of `x` times `matrix`, which is read in place even if it is a transposed view.
pub fn times_matrix<const D: usize>(x: Tensor<D>, matrix: Tensor<2>) -> Tensor<D> {
    let mut dims = x.dims();
    dims[D - 1] = matrix.dims()[1];
    with_dims(flatten_at(x, D - 1).matmul(matrix), dims)
}

/// The exact product of matrices of whole numbers. An `f32` holds the sum of `run` of their
/// products, so longer sums are made in pieces.
pub fn integer_matmul<const D: usize>(a: Tensor<D>, b: Tensor<D>, run: usize) -> Tensor<D, Int> {
    let depth = a.dims()[D - 1];
    assert_eq!(depth, b.dims()[D - 2], "the matrices do not fit");
    let piece = |start: usize| {
        let length = run.min(depth - start);
        let left = section(a.clone(), D - 1, start, length);
        let right = section(b.clone(), D - 2, start, length);
        batched_matmul(left, right).cast(IntDType::I32)
    };
    let starts = (run..depth).step_by(run);
    starts.fold(piece(0), |sum, start| sum + piece(start))
}
