/// How one axis is resized: from `input` places to `output`, by about `scale`.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub axis: usize,
    pub input: f32,
    pub output: usize,
    pub scale: f32,
}

impl Stretch {
    /// Where each place of the result lies in the input.
    fn sources(self, source: impl Fn(f32, Stretch) -> f32) -> Vec<f32> {
        assert!(
            self.scale > 0.0 || self.output == 0,
            "a scale must be positive"
        );
        assert!(
            self.input > 0.0 || self.output == 0,
            "cannot resize an empty axis"
        );
        (0..self.output)
            .map(|place| source(place as f32, self))
            .collect()
    }
}

/// Resizing by `scales`, one for each of `axes`.
pub fn by_scales<const D: usize, const N: usize>(
    dims: [usize; D],
    axes: [usize; N],
    scales: [f32; N],
) -> [Stretch; N] {
    core::array::from_fn(|i| {
        let (axis, scale) = (axes[i], scales[i]);
        let input = dims[axis] as f32;
        let output = (input * scale) as usize;
        Stretch {
            axis,
            input,
            output,
            scale,
        }
    })
}

/// Resizing to `sizes`, one for each of `axes`.
pub fn to_sizes<const D: usize, const N: usize>(
    dims: [usize; D],
    axes: [usize; N],
    sizes: [i64; N],
) -> [Stretch; N] {
    core::array::from_fn(|i| {
        let (axis, output) = (axes[i], extent(sizes[i]));
        let input = dims[axis] as f32;
        let scale = output as f32 / input;
        Stretch {
            axis,
            input,
            output,
            scale,
        }
    })
}

/// Gives all axes the one scale that `prefer` gives.
pub fn keep_aspect<const N: usize>(
    stretches: [Stretch; N],
    prefer: fn(f32, f32) -> f32,
) -> [Stretch; N] {
    let scale = stretches
        .iter()
        .map(|stretch| stretch.scale)
        .reduce(prefer)
        .unwrap_or(1.0);
    stretches.map(|stretch| Stretch {
        output: (stretch.input * scale).round() as usize,
        scale,
        ..stretch
    })
}

/// Maps the centres of pixels to each other.
pub fn half_pixel(place: f32, stretch: Stretch) -> f32 {
    (place + 0.5) / stretch.scale - 0.5
}

/// Like `half_pixel`, but a result of one place shows the first.
pub fn pytorch_half_pixel(place: f32, stretch: Stretch) -> f32 {
    match stretch.output {
        1 => 0.0,
        _ => half_pixel(place, stretch),
    }
}

/// Like `half_pixel`, but centred where the scale does not give a whole length.
pub fn half_pixel_symmetric(place: f32, stretch: Stretch) -> f32 {
    let kept = stretch.output as f32 / (stretch.scale * stretch.input);
    stretch.input / 2.0 * (1.0 - kept) + (place + 0.5) / stretch.scale - 0.5
}

/// Maps the centre of each pixel to a distance from the input's edge.
pub fn tf_half_pixel(place: f32, stretch: Stretch) -> f32 {
    (place + 0.5) / stretch.scale
}

/// Maps the first places to each other, and the last.
pub fn align_corners(place: f32, stretch: Stretch) -> f32 {
    match stretch.output {
        1 => 0.0,
        output => place * (stretch.input - 1.0) / (output - 1) as f32,
    }
}

/// Maps the first places to each other.
pub fn asymmetric(place: f32, stretch: Stretch) -> f32 {
    place / stretch.scale
}

/// Resizes by taking the element nearest to each `source`, as `round` sees it.
pub fn resize_nearest<B: Backend, const D: usize, const N: usize, K: BasicOps<B>>(
    mut x: Tensor<B, D, K>,
    stretches: [Stretch; N],
    source: fn(f32, Stretch) -> f32,
    round: fn(f32) -> f32,
) -> Tensor<B, D, K> {
    for stretch in stretches.into_iter().filter(|stretch| stretch.scale != 1.0) {
        let nearest = |at: f32| nearest_edge(round(at) as i64, stretch.input as i64);
        let picks = stretch.sources(source).into_iter().map(nearest).collect();
        x = take(x, stretch.axis, picks);
    }
    x
}

/// The weight that linear interpolation gives an element at `distance`.
pub fn linear_weight(distance: f64) -> f64 {
    (1.0 - distance).max(0.0)
}

/// The weight that cubic convolution with coefficient `a` gives an element at `distance`.
pub fn cubic_weight(distance: f64, a: f64) -> f64 {
    match distance {
        ..=1.0 => ((a + 2.0) * distance - (a + 3.0)) * distance * distance + 1.0,
        ..2.0 => ((a * distance - 5.0 * a) * distance + 8.0 * a) * distance - 4.0 * a,
        _ => 0.0,
    }
}

/// How neighbours are blended.
pub struct Filter {
    /// The weight of an element by its distance; zero from `radius` on.
    pub weight: fn(f64) -> f64,
    pub radius: f64,
    /// Whether the filter widens as the axis shrinks.
    pub antialias: bool,
    /// Whether places outside count for nothing, and not as the nearest edge.
    pub exclude_outside: bool,
}

/// Resizes by blending the elements around each `source`.
pub fn resize<B: Backend, const D: usize, const N: usize>(
    mut x: Tensor<B, D>,
    stretches: [Stretch; N],
    source: fn(f32, Stretch) -> f32,
    filter: Filter,
) -> Tensor<B, D> {
    let (device, dtype) = (x.device(), x.dtype());
    for stretch in stretches.into_iter().filter(|stretch| stretch.scale != 1.0) {
        let sources = stretch.sources(source);
        if sources.is_empty() {
            x = section(x, stretch.axis, 0, 0);
            continue;
        }
        let length = stretch.input as i64;
        let squeeze = if filter.antialias {
            f64::from(stretch.scale.min(1.0))
        } else {
            1.0
        };
        let reach = (filter.radius / squeeze).ceil() as i64;
        let weigh = |at: f32, tap: i64| {
            let place = at.floor() as i64 + tap;
            match filter.exclude_outside && !(0..length).contains(&place) {
                true => 0.0,
                false => (filter.weight)((place as f64 - f64::from(at)).abs() * squeeze),
            }
        };
        let taps = 1 - reach..=reach;
        let total = |&at: &f32| taps.clone().map(|tap| weigh(at, tap)).sum();
        let totals: Vec<f64> = sources.iter().map(total).collect();
        let mut shape = [1; D];
        shape[stretch.axis] = stretch.output;
        let terms = taps.map(|tap| {
            let picks = sources
                .iter()
                .map(|at| nearest_edge(at.floor() as i64 + tap, length));
            let weights = sources
                .iter()
                .zip(&totals)
                .map(|(&at, total)| weigh(at, tap) / total);
            let weights =
                Tensor::from_data(TensorData::new(weights.collect(), shape), (&device, dtype));
            take(x.clone(), stretch.axis, picks.collect()) * weights
        });
        x = terms.reduce(Tensor::add).expect("a filter has a radius");
    }
    x
}

/// Mirrors a place into an axis, about its outer edges.
pub fn reflect_outer(place: i64, length: i64) -> i64 {
    let place = place.rem_euclid(2 * length);
    place.min(2 * length - 1 - place)
}

/// Samples `x` at the points of `grid`, which run from -1 to 1, last axis first. `taps` elements
/// along each axis are blended by `weight`. `source` maps a place to one inside its axis; those
/// that it leaves outside are zeros.
pub fn grid_sample<B: Backend, const D: usize>(
    x: Tensor<B, D>,
    grid: Tensor<B, D>,
    corners_aligned: bool,
    taps: usize,
    weight: fn(f64) -> f64,
    source: fn(i64, i64) -> i64,
) -> Tensor<B, D> {
    let (dims, device, dtype) = (x.dims(), x.device(), x.dtype());
    let result: [usize; D] =
        core::array::from_fn(|i| if i < 2 { dims[i] } else { grid.dims()[i - 1] });
    let (axes, points) = (D - 2, result[2..].iter().product());
    let grid = elements::<f32>(grid.into_data());
    let x = with_dims(x, [dims[0], dims[1], dims[2..].iter().product()]);
    // The offset and weight of one corner of the block of elements around a point.
    let corner_of = |point: &[f32], mut corner: usize| {
        let (mut offset, mut product) = (0, 1.0);
        for (&length, &coordinate) in dims[2..].iter().zip(point.iter().rev()) {
            let at = match corners_aligned {
                true => (coordinate + 1.0) / 2.0 * (length as f32 - 1.0),
                false => ((coordinate + 1.0) * length as f32 - 1.0) / 2.0,
            };
            let place = match taps {
                1 => at.round_ties_even(),
                _ => at.floor() + (corner % taps + 1) as f32 - (taps / 2) as f32,
            };
            let (inside, length) = (source(place as i64, length as i64), length as i64);
            product *= match (0..length).contains(&inside) {
                true => weight((f64::from(place) - f64::from(at)).abs()),
                false => 0.0,
            };
            offset = offset * length + nearest_edge(inside, length);
            corner /= taps;
        }
        (offset, product)
    };
    let terms = (0..taps.pow(axes as u32)).map(|corner| {
        let (picks, weights): (_, Vec<f64>) = grid
            .chunks(axes)
            .map(|point| corner_of(point, corner))
            .unzip();
        let shape = [dims[0], 1, points];
        let picks = index_tensor(picks, &device)
            .reshape(shape)
            .expand([dims[0], dims[1], points]);
        x.clone().gather(2, picks)
            * Tensor::from_data(TensorData::new(weights, shape), (&device, dtype))
    });
    terms
        .reduce(Tensor::add)
        .expect("a block has a corner")
        .reshape(result)
}
