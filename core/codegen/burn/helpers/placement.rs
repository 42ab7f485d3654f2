/// Where the affine maps `theta` send each place of an image of `size`, as a grid to sample at.
pub fn affine_grid<B: Backend, const D: usize>(
    theta: Tensor<B, 3>,
    size: [i64; D],
    corners_aligned: bool,
) -> Tensor<B, D> {
    let (device, dtype, [batch, ..]) = (theta.device(), theta.dtype(), theta.dims());
    let lengths = &size.map(extent)[2..];
    let mut shape = [batch; D];
    shape[1..D - 1].copy_from_slice(lengths);
    shape[D - 1] = D - 2;
    if shape.contains(&0) {
        return Tensor::empty(shape, (&device, dtype));
    }
    let count = lengths.iter().product();
    let mut points = Vec::new();
    for mut point in 0..count {
        for &length in lengths.iter().rev() {
            let place = (point % length) as f64;
            points.push(match corners_aligned {
                true => 2.0 * place / (length - 1).max(1) as f64 - 1.0,
                false => (2.0 * place + 1.0) / length as f64 - 1.0,
            });
            point /= length;
        }
        points.push(1.0);
    }
    let points = TensorData::new(points, [1, count, D - 1]);
    Tensor::<B, 3>::from_data(points, (&device, dtype))
        .matmul(theta.swap_dims(1, 2))
        .reshape(shape)
}

/// Adds up blocks, a column each, into an image. Each axis has a stride, a dilation and two pads.
pub fn columns_to_image<B: Backend, const D: usize, const N: usize>(
    x: Tensor<B, 3>,
    image: [i64; N],
    block: [i64; N],
    settings: [[i64; 4]; N],
) -> Tensor<B, D> {
    let ([batch, rows, columns], device, dtype) = (x.dims(), x.device(), x.dtype());
    let (block_size, image_size) = (extent(block.iter().product()), image.iter().product());
    let shape: [usize; D] = core::array::from_fn(|axis| match axis {
        0 => batch,
        1 => rows / block_size,
        _ => extent(image[axis - 2]),
    });
    let counts: [i64; N] = core::array::from_fn(|axis| {
        let [stride, dilation, before, after] = settings[axis];
        let slack = image[axis] + before + after - (block[axis] - 1) * dilation - 1;
        extent(slack) as i64 / stride + 1
    });
    assert_eq!(
        columns,
        extent(counts.iter().product()),
        "wrong block count"
    );
    if shape.contains(&0) {
        return Tensor::empty(shape, (&device, dtype));
    }
    // What falls on the padding goes to a spare place after the image.
    let target = |entry: usize| {
        let (mut within, mut column) = ((entry / columns) as i64, (entry % columns) as i64);
        let (mut offset, mut step) = (0, 1);
        for axis in (0..N).rev() {
            let [stride, dilation, before, _] = settings[axis];
            let place = column % counts[axis] * stride + within % block[axis] * dilation - before;
            if !(0..image[axis]).contains(&place) {
                return image_size;
            }
            (offset, step) = (offset + place * step, step * image[axis]);
            (within, column) = (within / block[axis], column / counts[axis]);
        }
        offset
    };
    let (planes, entries) = (batch * shape[1], block_size * columns);
    let sums = Tensor::<B, 2>::zeros([extent(image_size) + 1, planes], (&device, dtype));
    let targets = (0..entries).map(target).collect();
    let updates = x.reshape([planes, entries]).transpose();
    let sums = scatter_rows(sums, 1, targets, updates, IndexingUpdateOp::Add);
    section(sums, 0, 0, extent(image_size))
        .transpose()
        .reshape(shape)
}

/// Writes `update` into `cache` along `axis`, from each sample's entry of `starts` on.
pub fn update_cache<B: Backend, const D: usize, K: BasicOps<B>>(
    cache: Tensor<B, D, K>,
    update: Tensor<B, D, K>,
    starts: Option<Tensor<B, 1, Int>>,
    axis: usize,
    circular: bool,
) -> Tensor<B, D, K> {
    let (dims, length) = (cache.dims(), update.dims()[axis] as i64);
    let (capacity, lines) = (dims[axis] as i64, dims[1..axis].iter().product::<usize>());
    let starts = starts.map_or(vec![0; dims[0]], |starts| elements(starts.into_data()));
    assert_eq!(starts.len(), dims[0], "each sample needs a start");
    assert!(length <= capacity, "the update is longer than the cache");
    let mut rows = Vec::new();
    for line in 0..dims[0] * lines {
        let start: i64 = starts[line / lines];
        let fits = start >= 0 && (circular || start <= capacity - length);
        assert!(fits, "an update at {start} leaves the cache");
        rows.extend((0..length).map(|i| line as i64 * capacity + (start + i) % capacity));
    }
    scatter_rows(cache, axis + 1, rows, update, IndexingUpdateOp::Assign)
}

/// The weights, a row for each of `bins`, that average an axis of `length` over a span that starts
/// at `start`, by `samples` interpolated points a bin, or about one a place if that is 0.
fn bin_weights(length: usize, start: f32, span: f32, bins: usize, samples: usize) -> Vec<f64> {
    let (width, last) = (span / bins as f32, length - 1);
    let samples = if samples > 0 {
        samples
    } else {
        width.ceil() as usize
    };
    let mut weights = vec![0.0; bins * length];
    for (bin, row) in weights.chunks_mut(length).enumerate() {
        for sample in 0..samples {
            let at = start + bin as f32 * width + (sample as f32 + 0.5) * width / samples as f32;
            if (-1.0..=length as f32).contains(&at) {
                let at = f64::from(at).clamp(0.0, last as f64);
                row[at as usize] += (1.0 - at.fract()) / samples as f64;
                row[last.min(at as usize + 1)] += at.fract() / samples as f64;
            }
        }
    }
    weights
}

/// Averages each region (left, top, right, bottom) of the image that `owners` names into `bins`.
/// Coordinates are multiplied by `scale`, and count from the corner of a pixel if `half_pixels`.
pub fn roi_align<B: Backend>(
    x: Tensor<B, 4>,
    regions: Tensor<B, 2>,
    owners: Tensor<B, 1, Int>,
    bins: [usize; 2],
    samples: usize,
    scale: f32,
    half_pixels: bool,
) -> Tensor<B, 4> {
    let (dims, device, dtype) = (x.dims(), x.device(), x.dtype());
    let owners = elements::<i64>(owners.into_data());
    assert_eq!(
        regions.dims(),
        [owners.len(), 4],
        "each region needs an image"
    );
    if owners.is_empty() {
        return Tensor::empty([0, dims[1], bins[0], bins[1]], (&device, dtype));
    }
    let (shift, least) = if half_pixels {
        (0.5, f32::MIN)
    } else {
        (0.0, 1.0)
    };
    let pool = |(corners, owner): (&[f32], i64)| {
        let along = |i: usize| {
            let [start, end] = [corners[1 - i], corners[3 - i]].map(|at| at * scale - shift);
            let span = (end - start).max(least);
            let weights = bin_weights(dims[2 + i], start, span, bins[i], samples);
            let weights = TensorData::new(weights, [1, 1, bins[i], dims[2 + i]]);
            Tensor::<B, 4>::from_data(weights, (&device, dtype))
        };
        let image = section(x.clone(), 0, extent(owner), 1);
        along(0).matmul(image).matmul(along(1).swap_dims(2, 3))
    };
    let corners = elements::<f32>(regions.into_data());
    Tensor::cat(corners.chunks(4).zip(owners).map(pool).collect(), 0)
}
