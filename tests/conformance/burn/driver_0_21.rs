// The part of driver.rs that is for Burn 0.21.

use burn::module::{Module, ModuleVisitor, Param};
use burn::tensor::BasicOps;
use burn::tensor::backend::{AutodiffBackend, Backend};

pub type Flex = burn::backend::Flex;
#[cfg(feature = "every-backend")]
pub type NdArray = burn::backend::NdArray;
#[cfg(feature = "every-backend")]
pub type Autodiff = burn::backend::Autodiff<Flex>;

impl<B: Backend, const D: usize, K: BasicOps<B>> Value for Tensor<B, D, K> {
    fn from_data(data: TensorData) -> Self {
        let dtype = data.dtype;
        Tensor::from_data(data, (&Default::default(), dtype))
    }

    fn into_data(self) -> TensorData {
        Tensor::into_data(self)
    }
}

impl Files {
    /// Outputs the gradient of the sum of `result` for each weight that has one, in field order.
    pub fn gradients<B: AutodiffBackend, const D: usize>(
        &self,
        model: &impl Module<B>,
        result: Tensor<B, D>,
    ) {
        struct Collector<B: AutodiffBackend>(B::Gradients, Vec<TensorData>);

        impl<B: AutodiffBackend> ModuleVisitor<B> for Collector<B> {
            fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<B, D>>) {
                let gradient = param.val().grad(&self.0);
                self.1.extend(gradient.map(Tensor::into_data));
            }
        }

        let mut collector = Collector::<B>(result.sum().backward(), Vec::new());
        model.visit(&mut collector);
        for (index, data) in collector.1.into_iter().enumerate() {
            write(&self.data.join(format!("output{index}")), data);
        }
    }
}

fn type_of(data: &TensorData) -> (DType, Vec<usize>) {
    (data.dtype, data.shape.iter().copied().collect())
}

fn with_dtype(mut data: TensorData, dtype: DType) -> TensorData {
    data.dtype = dtype;
    data
}
