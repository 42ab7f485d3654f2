/// Panics unless an input has the extents that the model fixes.
#[track_caller]
pub fn expect_dims<const D: usize>(name: &str, dims: [usize; D], expected: [Option<usize>; D]) {
    for (axis, (length, fixed)) in dims.into_iter().zip(expected).enumerate() {
        if let Some(fixed) = fixed {
            assert_eq!(length, fixed, "the model fixes axis {axis} of {name}");
        }
    }
}

/// A weight that is all zeros until it is loaded.
pub fn zero_weight<B: Backend, const D: usize, K: BasicOps<B>>(
    dims: [usize; D],
    device: &B::Device,
) -> Param<Tensor<B, D, K>>
where
    Tensor<B, D, K>: Parameter<Device = B::Device>,
{
    let zeros = move |device: &B::Device, _| Tensor::zeros(dims, device);
    Param::uninitialized(ParamId::new(), zeros, device.clone(), false, dims.into())
}

/// A weight that is all zeros until it is loaded, and gets gradients under an autodiff backend.
pub fn trainable_weight<B: Backend, const D: usize>(
    dims: [usize; D],
    device: &B::Device,
) -> Param<Tensor<B, D>> {
    Initializer::Zeros.init(dims, device)
}

/// Casts each float weight to the type that `dtype_of` gives for its path.
pub fn cast_weights<B: Backend, M: Module<B>>(module: M, dtype_of: fn(&str) -> DType) -> M {
    struct Caster {
        path: Vec<String>,
        dtype_of: fn(&str) -> DType,
    }

    impl<B: Backend> ModuleMapper<B> for Caster {
        fn enter_module(&mut self, name: &str, _container: &str) {
            self.path.push(name.to_string());
        }

        fn exit_module(&mut self, _name: &str, _container: &str) {
            self.path.pop();
        }

        fn map_float<const D: usize>(&mut self, param: Param<Tensor<B, D>>) -> Param<Tensor<B, D>> {
            let dtype = (self.dtype_of)(&self.path.join("."));
            param.map(|tensor| {
                let trainable = tensor.is_require_grad();
                tensor.cast(dtype).detach().set_require_grad(trainable)
            })
        }
    }

    module.map(&mut Caster {
        path: Vec::new(),
        dtype_of,
    })
}

/// The elements of a tensor, in row-major order.
pub fn elements<E: Element>(data: TensorData) -> Vec<E> {
    match data.num_elements() {
        0 => Vec::new(),
        _ => data.iter().collect(),
    }
}

/// The elements of a tensor that has just `N`.
pub fn array<E: Element, const N: usize>(data: TensorData) -> [E; N] {
    let values = elements::<E>(data);
    assert_eq!(values.len(), N, "wrong number of elements");
    core::array::from_fn(|i| values[i])
}

/// The only element of a tensor.
pub fn scalar<E: Element>(data: TensorData) -> E {
    array::<E, 1>(data)[0]
}

/// Host integers as a tensor.
pub fn index_tensor<B: Backend>(values: Vec<i64>, device: &B::Device) -> Tensor<B, 1, Int> {
    let length = values.len();
    if length == 0 {
        return Tensor::empty([0], (device, DType::I64));
    }
    Tensor::from_data(TensorData::new(values, [length]), (device, DType::I64))
}

/// `result` as `dtype` again: Flex gives the booleans that it selects or gathers as bytes.
fn retyped<B: Backend, const D: usize, K: BasicOps<B>>(
    result: Tensor<B, D, K>,
    dtype: DType,
) -> Tensor<B, D, K> {
    let device = result.device();
    match result.dtype() == dtype {
        true => result,
        false if result.dims().contains(&0) => Tensor::empty(result.dims(), (&device, dtype)),
        false => Tensor::from_data(result.into_data(), (&device, dtype)),
    }
}

/// The slices at `picks` along `axis`.
pub fn take<B: Backend, const D: usize, K: BasicOps<B>>(
    x: Tensor<B, D, K>,
    axis: usize,
    picks: Vec<i64>,
) -> Tensor<B, D, K> {
    let (picks, dtype) = (index_tensor(picks, &x.device()), x.dtype());
    retyped(x.select(axis, picks), dtype)
}

/// A count that the model computed.
pub fn extent(value: i64) -> usize {
    usize::try_from(value).expect("an extent is negative")
}

/// An index along an axis of `length`; negative ones count from the end.
pub fn position(index: i64, length: usize) -> usize {
    let length = length as i64;
    assert!(
        (-length..length).contains(&index),
        "index {index} is out of range for an axis of {length}"
    );
    index.rem_euclid(length) as usize
}

/// The integers from `start` up to, or down to, `limit`.
pub fn int_range<B: Backend>(
    start: i64,
    limit: i64,
    delta: i64,
    device: &B::Device,
) -> Tensor<B, 1, Int> {
    assert_ne!(delta, 0, "a range cannot step by zero");
    let count = (limit - start + delta - delta.signum()) / delta;
    index_tensor((0..count).map(|i| start + i * delta).collect(), device)
}

/// The numbers from `start` up to, or down to, `limit`.
pub fn float_range<B: Backend>(
    start: f64,
    limit: f64,
    delta: f64,
    dtype: DType,
    device: &B::Device,
) -> Tensor<B, 1> {
    assert!(delta != 0.0, "a range cannot step by zero");
    let span = match dtype {
        DType::F64 => limit - start,
        _ => f64::from((limit - start) as f32),
    };
    let count = (span / delta).ceil() as usize;
    if count == 0 {
        return Tensor::empty([0], (device, dtype));
    }
    let values = (0..count).map(|i| start + i as f64 * delta).collect();
    Tensor::from_data(TensorData::new(values, [count]), (device, dtype))
}

/// The same bits as another type of the same width.
pub fn bit_cast<B: Backend, const D: usize, From: BasicOps<B>, To: BasicOps<B>>(
    x: Tensor<B, D, From>,
    dtype: DType,
) -> Tensor<B, D, To> {
    let device = x.device();
    let mut data = x.into_data();
    data.dtype = dtype;
    Tensor::from_data(data, (&device, dtype))
}
