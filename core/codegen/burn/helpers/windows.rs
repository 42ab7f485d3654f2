/// The pads that give `length.div_ceil(stride)` windows of `span`. An odd one goes last if
/// `upper`, else first.
pub fn same_pads(length: usize, span: usize, stride: usize, upper: bool) -> (i64, i64) {
    let covered = length.div_ceil(stride).saturating_sub(1) * stride + span;
    let total = covered.saturating_sub(length) as i64;
    match upper {
        true => (total / 2, total - total / 2),
        false => (total - total / 2, total / 2),
    }
}

/// How a window slides along one axis.
#[derive(Clone, Copy)]
pub struct Window {
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
    pub pads: (i64, i64),
    /// Whether a last window may pass the end of the padding.
    pub ceil: bool,
}

impl Window {
    /// For each place in the window, what it holds at each stop along `axis`. Outside `x` that
    /// is `outside`.
    fn taps<B: Backend, const D: usize, K: BasicOps<B>>(
        self,
        x: Tensor<B, D, K>,
        axis: usize,
        outside: impl ElementConversion,
    ) -> impl Iterator<Item = Tensor<B, D, K>> {
        let (stride, dilation) = (self.stride as i64, self.dilation as i64);
        let span = (self.size as i64 - 1) * dilation + 1;
        let end = self.pads.0 + x.dims()[axis] as i64;
        let slack = end + self.pads.1 - span;
        let mut last = (slack + if self.ceil { stride - 1 } else { 0 }).div_euclid(stride);
        if self.ceil && last * stride >= end {
            last -= 1;
        }
        assert!(last >= 0, "a window is larger than axis {axis}");
        let mut pads = [(0, 0); D];
        pads[axis] = (self.pads.0, (last * stride + span - end).max(0));
        let x = pad_constant(x, pads, outside);
        let starts = (0..self.size as i64).map(move |tap| tap * dilation);
        starts.map(move |start| slice(x.clone(), axis, start, start + last * stride + 1, stride))
    }
}

/// The greatest element of each window over the last `N` axes.
pub fn max_pool<B: Backend, const D: usize, const N: usize>(
    x: Tensor<B, D>,
    windows: [Window; N],
) -> Tensor<B, D> {
    (D - N..D).zip(windows).fold(x, |x, (axis, window)| {
        let taps = window.taps(x, axis, f64::NEG_INFINITY);
        taps.reduce(Tensor::max_pair).expect("a window has a size")
    })
}

/// The greatest element of each window over the last `N` axes, and its offset in `x`.
pub fn max_pool_with_offsets<B: Backend, const D: usize, const N: usize>(
    x: Tensor<B, D>,
    windows: [Window; N],
    column_major: bool,
) -> (Tensor<B, D>, Tensor<B, D, Int>) {
    let order: [usize; D] = core::array::from_fn(|i| match column_major && i >= D - N {
        true => 2 * D - N - 1 - i,
        false => i,
    });
    let count = x.shape().num_elements() as i64;
    let numbers = index_tensor((0..count).collect(), &x.device());
    let numbers = with_dims(numbers, order.map(|i| x.dims()[i])).permute(order);
    // Going from the last axis to the first gives ties to the earliest element.
    (D - N..D)
        .zip(windows)
        .rev()
        .fold((x, numbers), |(x, numbers), (axis, window)| {
            let taps = window
                .taps(x, axis, f64::NEG_INFINITY)
                .zip(window.taps(numbers, axis, -1));
            let best = taps.reduce(|(best, at), (tap, number)| {
                let better = tap
                    .clone()
                    .greater(best.clone())
                    .bool_or(at.clone().lower_elem(0));
                (
                    best.mask_where(better.clone(), tap),
                    at.mask_where(better, number),
                )
            });
            best.expect("a window has a size")
        })
}

/// The sum of each window along the axes from `first_axis` on.
pub fn sum_pool<B: Backend, const D: usize, const N: usize>(
    x: Tensor<B, D>,
    first_axis: usize,
    windows: [Window; N],
) -> Tensor<B, D> {
    (first_axis..).zip(windows).fold(x, |x, (axis, window)| {
        window
            .taps(x, axis, 0)
            .reduce(Tensor::add)
            .expect("a window has a size")
    })
}

/// The mean of each window over the last `N` axes. Pads count as zeros if `count_pads`.
pub fn average_pool<B: Backend, const D: usize, const N: usize>(
    x: Tensor<B, D>,
    windows: [Window; N],
    count_pads: bool,
) -> Tensor<B, D> {
    let (dims, device, dtype) = (x.dims(), x.device(), x.dtype());
    let mut means = sum_pool(x, D - N, windows);
    for (axis, window) in (D - N..D).zip(windows) {
        let length = dims[axis] as i64;
        let counted = match count_pads {
            true => -window.pads.0..length + window.pads.1,
            false => 0..length,
        };
        let count = |stop: usize| {
            let taps = (0..window.size).map(|tap| stop * window.stride + tap * window.dilation);
            taps.filter(|&place| counted.contains(&(place as i64 - window.pads.0)))
                .count() as f64
        };
        let mut shape = [1; D];
        shape[axis] = means.dims()[axis];
        let counts = TensorData::new((0..shape[axis]).map(count).collect(), shape);
        means = means / Tensor::from_data(counts, (&device, dtype));
    }
    means
}

/// Convolves each channel with its own kernel, without padding. If the kernel never fits, the
/// result is empty, where Burn would panic.
pub fn depthwise_conv1d<B: Backend>(
    x: Tensor<B, 3>,
    weight: Tensor<B, 3>,
    bias: Option<Tensor<B, 1>>,
    dilation: usize,
) -> Tensor<B, 3> {
    let [channels, _, size] = weight.dims();
    if x.dims()[2] <= (size - 1) * dilation {
        return section(x, 2, 0, 0);
    }
    let options = ConvOptions::new([1], [0], [dilation], channels);
    module::conv1d(x, weight, bias, options)
}
