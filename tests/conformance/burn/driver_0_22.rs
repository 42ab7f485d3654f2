// The part of driver.rs that is for Burn 0.22.

use burn::tensor::Device;
use burn::tensor::kind::Basic;

pub fn flex() -> Device {
    Device::flex()
}

#[cfg(feature = "every-backend")]
pub fn autodiff() -> Device {
    Device::flex().autodiff()
}

impl<const D: usize, K: Basic> Value for Tensor<D, K> {
    fn from_data(data: TensorData) -> Self {
        let dtype = data.dtype();
        Tensor::from_data(data, (&flex(), dtype))
    }

    fn into_data(self) -> TensorData {
        Tensor::into_data(self)
    }
}

#[cfg(feature = "every-backend")]
impl Files {
    /// Outputs the gradient of the sum of `result` for each weight that has one, in field order.
    pub fn gradients<const D: usize>(&self, model: &impl burn::module::Module, result: Tensor<D>) {
        use burn::module::{ModuleVisitor, Param};
        use burn::tensor::Gradients;

        struct Collector(Gradients, Vec<TensorData>);

        impl ModuleVisitor for Collector {
            fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
                let gradient = param.val().grad(&self.0);
                self.1.extend(gradient.map(Tensor::into_data));
            }
        }

        let mut collector = Collector(result.sum().backward(), Vec::new());
        model.visit(&mut collector);
        for (index, data) in collector.1.into_iter().enumerate() {
            write(&self.data.join(format!("output{index}")), data);
        }
    }
}

fn type_of(data: &TensorData) -> (DType, Vec<usize>) {
    (data.dtype(), data.shape().to_vec())
}

fn with_dtype(data: TensorData, dtype: DType) -> TensorData {
    let (bytes, shape, _) = data.into_parts();
    TensorData::from_bytes(bytes, shape, dtype)
}
