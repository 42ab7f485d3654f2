/// Panics unless each tensor of a sequence has the extents that the model fixes.
#[track_caller]
pub fn expect_sequence_dims<B: Backend, const D: usize, K: BasicOps<B>>(
    name: &str,
    items: &[Tensor<B, D, K>],
    expected: [Option<usize>; D],
) {
    for item in items {
        expect_dims(name, item.dims(), expected);
    }
}

/// How many tensors a sequence has.
pub fn sequence_length<T>(items: &[T]) -> i64 {
    items.len() as i64
}

/// The tensor at `index`; negative ones count from the end.
pub fn sequence_at<T: Clone>(items: &[T], index: i64) -> T {
    items[position(index, items.len())].clone()
}

/// The sequence with `item` before the tensor at `index`, or at its end.
pub fn sequence_insert<T>(mut items: Vec<T>, item: T, index: Option<i64>) -> Vec<T> {
    match index.filter(|&index| index != items.len() as i64) {
        Some(index) => items.insert(position(index, items.len()), item),
        None => items.push(item),
    }
    items
}

/// The sequence without the tensor at `index`.
pub fn sequence_erase<T>(mut items: Vec<T>, index: i64) -> Vec<T> {
    items.remove(position(index, items.len()));
    items
}

/// Joins the tensors along `axis`.
pub fn sequence_concat<B: Backend, const D: usize, K: BasicOps<B>>(
    items: Vec<Tensor<B, D, K>>,
    axis: usize,
) -> Tensor<B, D, K> {
    let dtype = items.first().expect("the sequence is empty").dtype();
    retyped(Tensor::cat(items, axis), dtype)
}

/// Joins the tensors along a new `axis`.
pub fn sequence_stack<B: Backend, const D: usize, const R: usize, K: BasicOps<B>>(
    items: Vec<Tensor<B, D, K>>,
    axis: usize,
) -> Tensor<B, R, K> {
    let lifted = items.into_iter().map(|item| item.insert_axes(&[axis]));
    sequence_concat(lifted.collect(), axis)
}

/// Cuts an axis into pieces of `sizes`.
pub fn sequence_split<B: Backend, const D: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    axis: usize,
    sizes: Vec<i64>,
) -> Vec<Tensor<B, D, K>> {
    let (mut items, mut end) = (Vec::new(), 0);
    for size in sizes.into_iter().map(extent) {
        items.push(section(x.clone(), axis, end, size));
        end += size;
    }
    assert_eq!(end, x.dims()[axis], "the pieces must add up to axis {axis}");
    items
}

/// Cuts an axis into pieces of `size`, the last perhaps smaller.
pub fn sequence_chunks<B: Backend, const D: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    axis: usize,
    size: i64,
) -> Vec<Tensor<B, D, K>> {
    let (length, size) = (x.dims()[axis], extent(size));
    let piece = |start: usize| section(x.clone(), axis, start, size.min(length - start));
    (0..length).step_by(size).map(piece).collect()
}

/// The slices along `axis`, without that axis.
pub fn sequence_unstack<B: Backend, const D: usize, const R: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    axis: usize,
) -> Vec<Tensor<B, R, K>> {
    let dims = x.dims();
    let kept: [usize; R] = core::array::from_fn(|i| dims[i + usize::from(i >= axis)]);
    let items = sequence_chunks(x, axis, 1).into_iter();
    items.map(|item| with_dims(item, kept)).collect()
}
