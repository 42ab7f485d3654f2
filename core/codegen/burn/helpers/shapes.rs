/// Reshapes to just `dims`, where Burn would read 0 as "keep this extent".
pub fn with_dims<B: Backend, const D: usize, const R: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    dims: [usize; R],
) -> Tensor<B, R, K> {
    if !dims.contains(&0) {
        return x.reshape(dims);
    }
    assert!(
        x.dims().contains(&0),
        "cannot reshape {:?} to {dims:?}",
        x.dims()
    );
    Tensor::empty(dims, (&x.device(), x.dtype()))
}

/// Reshapes to `shape`, in which -1 is inferred and 0 is an empty axis.
pub fn reshape_allowing_zero<B: Backend, const D: usize, const R: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    shape: [i64; R],
) -> Tensor<B, R, K> {
    match shape.contains(&0) {
        true => with_dims(x, shape.map(extent)),
        false => x.reshape(shape),
    }
}

/// Like `unsqueeze_dims`, but right for empty tensors too.
pub trait InsertAxes<B: Backend, K: BasicOps<B>> {
    /// `axes` are the places of the new axes in the result.
    fn insert_axes<const R: usize>(self, axes: &[usize]) -> Tensor<B, R, K>;
}

impl<B: Backend, const D: usize, K: BasicOps<B>> InsertAxes<B, K> for Tensor<B, D, K> {
    fn insert_axes<const R: usize>(self, axes: &[usize]) -> Tensor<B, R, K> {
        let mut dims = [1; R];
        let kept = (0..R).filter(|axis| !axes.contains(axis));
        for (axis, length) in kept.zip(self.dims()) {
            dims[axis] = length;
        }
        with_dims(self, dims)
    }
}

/// A matrix whose rows are the axes before `axis`.
pub fn flatten_at<B: Backend, const D: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    axis: usize,
) -> Tensor<B, 2, K> {
    let dims = x.dims();
    with_dims(
        x,
        [dims[..axis].iter().product(), dims[axis..].iter().product()],
    )
}

/// Broadcasts `x` and `shape` against each other.
pub fn broadcast<B: Backend, const D: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    shape: &[i64],
) -> Tensor<B, D, K> {
    let mut dims = x.dims();
    for (length, &wanted) in dims.iter_mut().rev().zip(shape.iter().rev()) {
        if wanted != 1 {
            *length = extent(wanted);
        }
    }
    x.expand(Shape::new(dims))
}

/// The shape to which all of `shapes` broadcast.
fn common_shape<const D: usize>(shapes: &[[usize; D]]) -> Shape {
    Shape::new(core::array::from_fn::<usize, D, _>(|axis| {
        let mut lengths = shapes.iter().map(|dims| dims[axis]);
        lengths.find(|&length| length != 1).unwrap_or(1)
    }))
}

/// `x` broadcast to `shape`. Expanding costs some backends a copy even if nothing grows.
fn grow_to<B: Backend, const D: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    shape: &Shape,
) -> Tensor<B, D, K> {
    match x.shape() == *shape {
        true => x,
        false => x.expand(shape.clone()),
    }
}

/// `combine` of `a` and `b` broadcast against each other, which not every backend does for it.
pub fn at_one_shape<B: Backend, const D: usize, K: BasicOps<B>>(
    a: Tensor<B, D, K>,
    b: Tensor<B, D, K>,
    combine: impl Fn(Tensor<B, D, K>, Tensor<B, D, K>) -> Tensor<B, D, K>,
) -> Tensor<B, D, K> {
    let shape = common_shape(&[a.dims(), b.dims()]);
    combine(grow_to(a, &shape), grow_to(b, &shape))
}

/// `chosen` where `mask` holds, and `otherwise` elsewhere. All three broadcast, which Burn's
/// `mask_where` does not do on every backend.
pub fn choose<B: Backend, const D: usize, K: BasicOps<B>>(
    mask: Tensor<B, D, Bool>,
    chosen: Tensor<B, D, K>,
    otherwise: Tensor<B, D, K>,
) -> Tensor<B, D, K> {
    let shape = common_shape(&[mask.dims(), chosen.dims(), otherwise.dims()]);
    grow_to(otherwise, &shape).mask_where(grow_to(mask, &shape), grow_to(chosen, &shape))
}

/// `value` where `mask` holds, and `x` elsewhere. Both broadcast, which Burn's `mask_fill` does not
/// do on every backend.
pub fn fill_where<B: Backend, const D: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    mask: Tensor<B, D, Bool>,
    value: impl ElementConversion,
) -> Tensor<B, D, K> {
    let shape = common_shape(&[mask.dims(), x.dims()]);
    grow_to(x, &shape).mask_fill(mask, value)
}

/// Like `narrow`, but the result may be empty and then keeps its type.
pub fn section<B: Backend, const D: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    axis: usize,
    start: usize,
    length: usize,
) -> Tensor<B, D, K> {
    let mut dims = x.dims();
    assert!(
        start + length <= dims[axis],
        "a section passes the end of axis {axis}"
    );
    dims[axis] = length;
    match dims.contains(&0) {
        true => Tensor::empty(dims, (&x.device(), x.dtype())),
        false => x.narrow(axis, start, length),
    }
}

/// Slices one axis. Negative bounds count from the end, and all are clamped.
pub fn slice<B: Backend, const D: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    axis: usize,
    start: i64,
    end: i64,
    step: i64,
) -> Tensor<B, D, K> {
    assert_ne!(step, 0, "a slice cannot step by zero");
    let length = x.dims()[axis] as i64;
    if length == 0 {
        return x;
    }
    assert!(
        step > 0 || (end != i64::MAX && end != i64::from(i32::MAX)),
        "runtimes disagree on a backward slice that ends at {end}"
    );
    let [start, end] = [start, end].map(|bound| if bound < 0 { bound + length } else { bound });
    let (low, high) = match step > 0 {
        true => (start.clamp(0, length), end.clamp(0, length)),
        false => (
            end.clamp(-1, length - 1) + 1,
            start.clamp(0, length - 1) + 1,
        ),
    };
    let x = section(x, axis, low as usize, (high - low).max(0) as usize);
    let step = step.clamp(-length, length);
    if step == 1 || low >= high {
        return x;
    }
    let first = if step > 0 { 0 } else { high - low - 1 };
    let count = (high - low - 1) / step.abs() + 1;
    take(x, axis, (0..count).map(|i| first + i * step).collect())
}

/// Cuts an axis into pieces of `sizes`.
pub fn split<B: Backend, const D: usize, const N: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    axis: usize,
    sizes: [i64; N],
) -> [Tensor<B, D, K>; N] {
    let total: i64 = sizes.iter().sum();
    assert_eq!(
        total,
        x.dims()[axis] as i64,
        "the pieces must add up to axis {axis}"
    );
    let mut end = 0;
    sizes.map(extent).map(|size| {
        end += size;
        section(x.clone(), axis, end - size, size)
    })
}

/// Cuts an axis into `N` equal pieces, the last perhaps smaller.
pub fn split_evenly<B: Backend, const D: usize, const N: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    axis: usize,
) -> [Tensor<B, D, K>; N] {
    let length = x.dims()[axis];
    let size = length.div_ceil(N);
    let sizes = core::array::from_fn(|i| length.saturating_sub(i * size).min(size) as i64);
    split(x, axis, sizes)
}

/// Removes the elements that negative `pads` cut off, and gives what is left to add.
fn crop<B: Backend, const D: usize, K: BasicOps<B>>(
    mut x: Tensor<B, D, K>,
    pads: [(i64, i64); D],
) -> (Tensor<B, D, K>, [(usize, usize); D]) {
    for (axis, (before, after)) in pads.into_iter().enumerate() {
        if before < 0 || after < 0 {
            let length = extent(x.dims()[axis] as i64 + before.min(0) + after.min(0));
            x = section(x, axis, extent(-before.min(0)), length);
        }
    }
    (
        x,
        pads.map(|(before, after)| (extent(before.max(0)), extent(after.max(0)))),
    )
}

/// Adds `value` before and after each axis. Negative `pads` remove elements.
pub fn pad_constant<B: Backend, const D: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    pads: [(i64, i64); D],
    value: impl ElementConversion,
) -> Tensor<B, D, K> {
    let lengths = x.dims().map(|length| length as i64);
    // A negative pad may cut into the padding of the other side, and then nothing of `x` is left.
    if (0..D).any(|i| lengths[i] + pads[i].0.min(0) + pads[i].1.min(0) < 0) {
        let dims: [usize; D] = core::array::from_fn(|i| extent(lengths[i] + pads[i].0 + pads[i].1));
        return Tensor::full(dims, value, (&x.device(), x.dtype()));
    }
    let (x, pads) = crop(x, pads);
    if pads == [(0, 0); D] {
        return x;
    }
    let dims = x.dims();
    let padded: [usize; D] = core::array::from_fn(|i| pads[i].0 + dims[i] + pads[i].1);
    let inner: [_; D] = core::array::from_fn(|i| pads[i].0..pads[i].0 + dims[i]);
    Tensor::full(padded, value, (&x.device(), x.dtype())).slice_assign(inner, x)
}

/// Extends each axis with its own elements: `source` maps a place outside an axis of some
/// length to one inside. Negative `pads` remove elements.
pub fn pad_from<B: Backend, const D: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    pads: [(i64, i64); D],
    source: fn(i64, i64) -> i64,
) -> Tensor<B, D, K> {
    let (mut x, pads) = crop(x, pads);
    for (axis, (before, after)) in pads.into_iter().enumerate() {
        if before + after > 0 {
            let length = x.dims()[axis] as i64;
            let span = -(before as i64)..length + after as i64;
            x = take(x, axis, span.map(|i| source(i, length)).collect());
        }
    }
    x
}

/// Mirrors a place into an axis, about its first and last elements.
pub fn reflect(place: i64, length: i64) -> i64 {
    let period = (2 * length - 2).max(1);
    let place = place.rem_euclid(period);
    place.min(period - place)
}

/// The nearest place inside an axis.
pub fn nearest_edge(place: i64, length: i64) -> i64 {
    place.clamp(0, length - 1)
}

/// The pads that centre an axis of `length` in one of `wanted`.
pub fn centering_pads(length: usize, wanted: i64) -> (i64, i64) {
    let total = wanted - length as i64;
    (total / 2, total - total / 2)
}

/// Moves channels into `block` x `block` squares. A channel's place in its square changes
/// slowest if `depth_first`, else fastest.
pub fn depth_to_space<B: Backend, K: BasicOps<B>>(
    x: Tensor<B, 4, K>,
    block: usize,
    depth_first: bool,
) -> Tensor<B, 4, K> {
    let [batch, depth, height, width] = x.dims();
    let channels = depth / (block * block);
    let squares =
        match depth_first {
            true => with_dims(x, [batch, block, block, channels, height, width])
                .permute([0, 3, 4, 1, 5, 2]),
            false => with_dims(x, [batch, channels, block, block, height, width])
                .permute([0, 1, 4, 2, 5, 3]),
        };
    with_dims(squares, [batch, channels, height * block, width * block])
}

/// Moves `block` x `block` squares into channels. A place in a square changes slowest along
/// the channels if `depth_first`, else fastest.
pub fn space_to_depth<B: Backend, K: BasicOps<B>>(
    x: Tensor<B, 4, K>,
    block: usize,
    depth_first: bool,
) -> Tensor<B, 4, K> {
    let [batch, channels, height, width] = x.dims();
    let (height, width) = (height / block, width / block);
    let squares = with_dims(x, [batch, channels, height, block, width, block]);
    let dims = [batch, channels * block * block, height, width];
    match depth_first {
        true => with_dims(squares.permute([0, 3, 5, 1, 2, 4]), dims),
        false => with_dims(squares.permute([0, 1, 3, 5, 2, 4]), dims),
    }
}

/// The numbers of the places along `axis`, shaped to broadcast against `x`.
pub fn places<B: Backend, const D: usize, K: BasicOps<B>>(
    x: &Tensor<B, D, K>,
    axis: usize,
) -> Tensor<B, D, Int> {
    let mut dims = [1; D];
    dims[axis] = x.dims()[axis];
    with_dims(
        index_tensor((0..dims[axis] as i64).collect(), &x.device()),
        dims,
    )
}

/// Column less row for each element of the matrices in `x`, which numbers their diagonals.
pub fn diagonals<B: Backend, const D: usize, K: BasicOps<B>>(
    x: &Tensor<B, D, K>,
) -> Tensor<B, D, Int> {
    places(x, D - 1) - places(x, D - 2)
}

/// Stacks what each iteration of a loop gave. `slice_dims` shapes the result if there was none.
pub fn stack_iterations<B: Backend, const D: usize, const R: usize, K: BasicOps<B>>(
    slices: Vec<Tensor<B, D, K>>,
    slice_dims: [usize; D],
    options: impl Into<TensorCreationOptions<B>>,
) -> Tensor<B, R, K> {
    let slice_dims = slices.first().map_or(slice_dims, Tensor::dims);
    let mut dims = [slices.len(); R];
    dims[1..].copy_from_slice(&slice_dims[..R - 1]);
    if dims.contains(&0) {
        return Tensor::empty(dims, options);
    }
    assert!(
        slices.iter().all(|each| each.dims() == slice_dims),
        "iterations differ in shape"
    );
    Tensor::cat(slices, 0).reshape(dims)
}

/// Repeats each axis as often as `repeats` says.
pub fn tile<B: Backend, const D: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    repeats: [i64; D],
) -> Tensor<B, D, K> {
    let dims: [usize; D] = core::array::from_fn(|i| x.dims()[i] * extent(repeats[i]));
    match dims.contains(&0) {
        true => Tensor::empty(dims, (&x.device(), x.dtype())),
        false => x.repeat(&repeats.map(extent)),
    }
}
