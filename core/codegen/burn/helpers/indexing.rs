/// Turns negative indices into those that count from the start of an axis of `length`.
fn from_start<B: Backend, const D: usize>(
    indices: Tensor<B, D, Int>,
    length: usize,
) -> Tensor<B, D, Int> {
    let indices = indices.cast(DType::I64);
    let negative = indices.clone().lower_elem(0);
    indices
        .clone()
        .mask_where(negative, indices + length as i64)
}

/// The slice at `index` of `axis`, which is left with one place.
pub fn pick<B: Backend, const D: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    axis: usize,
    index: i64,
) -> Tensor<B, D, K> {
    let start = position(index, x.dims()[axis]);
    section(x, axis, start, 1)
}

/// Replaces `axis` with the axes of `indices`, taking the slices that they name.
pub fn gather<B: Backend, const D: usize, const I: usize, const R: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    axis: usize,
    indices: Tensor<B, I, Int>,
) -> Tensor<B, R, K> {
    let dims = x.dims();
    let result = [&dims[..axis], &indices.dims()[..], &dims[axis + 1..]].concat();
    let result: [usize; R] = core::array::from_fn(|i| result[i]);
    if result.contains(&0) {
        return Tensor::empty(result, (&x.device(), x.dtype()));
    }
    let (picks, dtype) = (from_start(indices, dims[axis]).reshape([-1]), x.dtype());
    retyped(x.select(axis, picks), dtype).reshape(result)
}

/// For each element of `indices`, the element of `x` at its place, but along `axis` at its value.
pub fn gather_elements<B: Backend, const D: usize, K: BasicOps<B>>(
    mut x: Tensor<B, D, K>,
    axis: usize,
    indices: Tensor<B, D, Int>,
) -> Tensor<B, D, K> {
    for other in (0..D).filter(|&other| other != axis) {
        x = section(x, other, 0, indices.dims()[other]);
    }
    let (length, dtype) = (x.dims()[axis], x.dtype());
    retyped(x.gather(axis, from_start(indices, length)), dtype)
}

/// The row-major offsets in an array of `dims` of the index tuples in `tuples`.
fn offsets(tuples: TensorData, dims: &[usize]) -> Vec<i64> {
    let offset = |tuple: &[i64]| {
        let steps = tuple.iter().zip(dims);
        steps.fold(0, |offset, (&index, &length)| {
            offset * length + position(index, length)
        }) as i64
    };
    elements::<i64>(tuples)
        .chunks(dims.len())
        .map(offset)
        .collect()
}

/// Takes the slices that the tuples along the last axis of `indices` name.
pub fn gather_nd<B: Backend, const D: usize, const I: usize, const R: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    indices: Tensor<B, I, Int>,
    batch_axes: usize,
) -> Tensor<B, R, K> {
    let (dims, index_dims) = (x.dims(), indices.dims());
    let end = batch_axes + index_dims[I - 1];
    let result = [&index_dims[..I - 1], &dims[end..], &[1]].concat();
    let per_batch: usize = index_dims[batch_axes..I - 1].iter().product();
    let batch_rows: usize = dims[batch_axes..end].iter().product();
    let mut rows = offsets(indices.into_data(), &dims[batch_axes..end]);
    for (i, row) in rows.iter_mut().enumerate() {
        *row += (i / per_batch * batch_rows) as i64;
    }
    with_dims(
        take(flatten_at(x, end), 0, rows),
        core::array::from_fn(|i| result[i]),
    )
}

/// Updates the `rows` of `x`, seen as a matrix whose rows are its first `row_axes` axes.
fn scatter_rows<B: Backend, const D: usize, const U: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    row_axes: usize,
    rows: Vec<i64>,
    updates: Tensor<B, U, K>,
    update: IndexingUpdateOp,
) -> Tensor<B, D, K> {
    let (dims, count) = (x.dims(), rows.len());
    if count == 0 || dims.contains(&0) {
        return x;
    }
    let rows = index_tensor(rows, &x.device()).reshape([count, 1]);
    let matrix = flatten_at(x, row_axes);
    let updates = updates.reshape([count, matrix.dims()[1]]);
    matrix.scatter_nd(rows, updates, update).reshape(dims)
}

/// Updates the slices that the tuples along the last axis of `indices` name.
pub fn scatter_nd<B: Backend, const D: usize, const I: usize, const U: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    indices: Tensor<B, I, Int>,
    updates: Tensor<B, U, K>,
    update: IndexingUpdateOp,
) -> Tensor<B, D, K> {
    let row_axes = indices.dims()[I - 1];
    let rows = offsets(indices.into_data(), &x.dims()[..row_axes]);
    scatter_rows(x, row_axes, rows, updates, update)
}

/// Updates the elements that `gather_elements` would take.
pub fn scatter_elements<B: Backend, const D: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    axis: usize,
    indices: Tensor<B, D, Int>,
    updates: Tensor<B, D, K>,
    update: IndexingUpdateOp,
) -> Tensor<B, D, K> {
    let (dims, index_dims) = (x.dims(), indices.dims());
    let mut targets = elements::<i64>(indices.into_data());
    for (mut rest, target) in targets.iter_mut().enumerate() {
        let (mut offset, mut stride) = (0, 1);
        for i in (0..D).rev() {
            let index = if i == axis {
                *target
            } else {
                (rest % index_dims[i]) as i64
            };
            offset += position(index, dims[i]) * stride;
            stride *= dims[i];
            rest /= index_dims[i];
        }
        *target = offset as i64;
    }
    scatter_rows(x, D, targets, updates, update)
}

/// Along `axis`, where `indices` has one place, whether each of `depth` classes is the one named.
pub fn one_hot<B: Backend, const D: usize>(
    indices: Tensor<B, D, Int>,
    axis: usize,
    depth: i64,
) -> Tensor<B, D, Bool> {
    let mut dims = [1; D];
    dims[axis] = extent(depth);
    let classes = with_dims(index_tensor((0..depth).collect(), &indices.device()), dims);
    from_start(indices, extent(depth)).equal(classes)
}

/// The slices of `axis` for which `keep` is true.
pub fn compress<B: Backend, const D: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    axis: usize,
    keep: Tensor<B, 1, Bool>,
) -> Tensor<B, D, K> {
    let keep = elements::<bool>(keep.into_data());
    let kept = (0..x.dims()[axis].min(keep.len())).filter(|&i| keep[i]);
    take(x, axis, kept.map(|i| i as i64).collect())
}

/// The `k` places along `axis` that come first by `order`, and their values. Ties go to the
/// lower place, which Burn's own sort does not promise.
pub fn top_k<B: Backend, const D: usize, K: BasicOps<B>, E: Element>(
    x: Tensor<B, D, K>,
    axis: usize,
    k: i64,
    order: fn(&E, &E) -> core::cmp::Ordering,
) -> (Tensor<B, D, K>, Tensor<B, D, Int>) {
    let rows = x.clone().swap_dims(axis, D - 1);
    let mut dims = rows.dims();
    let length = core::mem::replace(&mut dims[D - 1], extent(k));
    assert!(extent(k) <= length, "cannot take the top {k} of {length}");
    let mut picks = Vec::new();
    for row in elements::<E>(rows.into_data()).chunks(length.max(1)) {
        let mut ranking: Vec<i64> = (0..length as i64).collect();
        ranking.sort_by(|&a, &b| order(&row[a as usize], &row[b as usize]));
        picks.extend_from_slice(&ranking[..extent(k)]);
    }
    let picks = with_dims(index_tensor(picks, &x.device()), dims).swap_dims(axis, D - 1);
    (x.gather(axis, picks.clone()), picks)
}

/// Reverses the first `lengths[b]` steps of each sequence `b`. The first two axes are time and
/// batch, in either order.
pub fn reverse_sequence<B: Backend, const D: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    time_axis: usize,
    lengths: Tensor<B, 1, Int>,
) -> Tensor<B, D, K> {
    let mut dims = [1; D];
    dims[1 - time_axis] = lengths.dims()[0];
    let steps = places(&x, time_axis);
    let mirrored = with_dims(lengths, dims) - 1 - steps.clone();
    let sources = mirrored.clone().mask_where(mirrored.lower_elem(0), steps);
    gather_elements(x.clone(), time_axis, sources.expand(x.shape()))
}

/// Rows of batch, class and box for the best boxes of each class that overlap no better one by
/// more than `max_overlap`. A box is its centre and size if `centered`, else two corners.
pub fn non_max_suppression<B: Backend>(
    boxes: Tensor<B, 3>,
    scores: Tensor<B, 3>,
    centered: bool,
    per_class: i64,
    max_overlap: f32,
    min_score: Option<f32>,
) -> Tensor<B, 2, Int> {
    let device = boxes.device();
    let [_, classes, count] = scores.dims();
    let span = |a: f32, b: f32| match centered {
        true => (a - b / 2.0, a + b / 2.0),
        false => (a.min(b), a.max(b)),
    };
    let boxes = elements::<f32>(boxes.into_data());
    let boxes: Vec<_> = boxes
        .chunks(4)
        .map(|b| [span(b[0], b[2]), span(b[1], b[3])])
        .collect();
    let overlap = |a: [(f32, f32); 2], b: [(f32, f32); 2]| {
        let area = |[x, y]: [(f32, f32); 2]| (x.1 - x.0).max(0.0) * (y.1 - y.0).max(0.0);
        let shared = area([0, 1].map(|i| (a[i].0.max(b[i].0), a[i].1.min(b[i].1))));
        shared / (area(a) + area(b) - shared)
    };
    let mut selected = Vec::new();
    for (row, scores) in elements::<f32>(scores.into_data())
        .chunks(count.max(1))
        .enumerate()
    {
        let (batch, class) = (row / classes, row % classes);
        let boxes = &boxes[batch * count..];
        let good = |&i: &usize| min_score.is_none_or(|least| scores[i] > least);
        let mut ranking: Vec<usize> = (0..count).filter(good).collect();
        ranking.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        let mut kept: Vec<usize> = Vec::new();
        for i in ranking {
            let hides = |&better: &usize| overlap(boxes[better], boxes[i]) > max_overlap;
            if (kept.len() as i64) < per_class && !kept.iter().any(hides) {
                kept.push(i);
                selected.extend([batch as i64, class as i64, i as i64]);
            }
        }
    }
    let rows = selected.len() / 3;
    with_dims(index_tensor(selected, &device), [rows, 3])
}
