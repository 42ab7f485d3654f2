/// The discrete Fourier transform of complex numbers, split by the least factor of their count.
fn fourier(x: &[[f64; 2]]) -> Vec<[f64; 2]> {
    let n = x.len();
    let Some(radix) = (2..=n).find(|&factor| n.is_multiple_of(factor)) else {
        return x.to_vec();
    };
    let every = |first: usize| x[first..].iter().step_by(radix).copied();
    let parts: Vec<_> = (0..radix)
        .map(|first| fourier(&every(first).collect::<Vec<_>>()))
        .collect();
    let bin = |k: usize| {
        let mut sum = [0.0; 2];
        for (first, part) in parts.iter().enumerate() {
            let angle = -core::f64::consts::TAU * (first * k % n) as f64 / n as f64;
            let ((sin, cos), [re, im]) = (angle.sin_cos(), part[k % part.len()]);
            sum = [sum[0] + re * cos - im * sin, sum[1] + re * sin + im * cos];
        }
        sum
    };
    (0..n).map(bin).collect()
}

/// The Fourier transform along `axis`, cut or padded to `length`; computed on the host in f64.
/// The last axis holds real and perhaps imaginary parts. `onesided` leaves out the mirrored half
/// of the spectrum, which is the input if `inverse`.
pub fn dft<B: Backend, const D: usize>(
    x: Tensor<B, D>,
    axis: i64,
    length: Option<i64>,
    inverse: bool,
    onesided: bool,
) -> Tensor<B, D> {
    let (dims, device, dtype) = (x.dims(), x.device(), x.dtype());
    let (axis, width) = (position(axis, D), dims[D - 1]);
    assert!(axis < D - 1, "the last axis cannot be transformed");
    assert!(width == 1 || width == 2, "a number has one part or two");
    let mirrored = inverse && onesided;
    let given = dims[axis];
    let n = length.map_or(if mirrored { 2 * (given - 1) } else { given }, extent);
    assert!(n > 0, "a transform needs a length");
    let mut shape = dims;
    shape[axis] = if onesided && !inverse { n / 2 + 1 } else { n };
    shape[D - 1] = if mirrored { 1 } else { 2 };
    if shape.contains(&0) {
        return Tensor::empty(shape, (&device, dtype));
    }

    let source = elements::<f64>(x.into_data());
    let mut result = vec![0.0; shape.iter().product()];
    let outer: usize = dims[..axis].iter().product();
    let inner: usize = dims[axis + 1..D - 1].iter().product();
    // The inverse is the transform of the conjugates, conjugated and scaled.
    let (sign, scale) = if inverse {
        (-1.0, n as f64)
    } else {
        (1.0, 1.0)
    };
    for (row, column) in (0..outer * inner).map(|line| (line / inner, line % inner)) {
        let number = |k: usize| {
            let (k, sign) = match mirrored && k > n / 2 {
                true => (n - k, -sign),
                false => (k, sign),
            };
            let at = ((row * given + k) * inner + column) * width;
            match (k < given, width) {
                (false, _) => [0.0; 2],
                (true, 1) => [source[at], 0.0],
                (true, _) => [source[at], sign * source[at + 1]],
            }
        };
        let spectrum = fourier(&(0..n).map(number).collect::<Vec<_>>());
        for (k, [re, im]) in spectrum[..shape[axis]].iter().enumerate() {
            let at = ((row * shape[axis] + k) * inner + column) * shape[D - 1];
            result[at] = re / scale;
            if !mirrored {
                result[at + 1] = sign * im / scale;
            }
        }
    }
    Tensor::from_data(TensorData::new(result, shape), (&device, dtype))
}

/// The spectra of frames that start `step` apart, each weighted by `taper`.
pub fn stft<B: Backend>(
    signal: Tensor<B, 3>,
    step: i64,
    taper: Option<Tensor<B, 1>>,
    length: Option<i64>,
    onesided: bool,
) -> Tensor<B, 4> {
    let [batch, samples, width] = signal.dims();
    let length = match (length, &taper) {
        (Some(length), _) => extent(length),
        (None, Some(taper)) => taper.dims()[0],
        (None, None) => samples,
    };
    assert!(length <= samples, "a frame is longer than the signal");
    let starts = (0..samples - length + 1).step_by(extent(step));
    let shape = [batch, starts.len(), length, width];
    let picks = starts.flat_map(|start| start as i64..(start + length) as i64);
    let mut frames = with_dims(take(signal, 1, picks.collect()), shape);
    if let Some(taper) = taper {
        frames = frames * taper.reshape([1, 1, length, 1]);
    }
    dft(frames, 2, None, false, onesided)
}

/// The window a - b cos(t) + c cos(2t) over one period, whose end a `periodic` one leaves out.
pub fn cosine_window<B: Backend>(
    size: i64,
    periodic: bool,
    [a, b, c]: [f64; 3],
    options: (&B::Device, DType),
) -> Tensor<B, 1> {
    let size = extent(size);
    if size == 0 {
        return Tensor::empty([0], options);
    }
    let step = core::f64::consts::TAU / (size - usize::from(!periodic)) as f64;
    let angles = (0..size).map(|i| i as f64 * step);
    let values = angles.map(|t| a - b * t.cos() + c * (2.0 * t).cos());
    Tensor::from_data(TensorData::new(values.collect(), [size]), options)
}
