//! `burn_resnet WEIGHTS.bpk IMAGE.raw` prints ResNet-18's logits, one a line.
//! The image is 3 x 224 x 224 little-endian f32.

use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::pool::MaxPool2dConfig;
use burn::nn::{BatchNorm, BatchNormConfig, Linear, LinearConfig, PaddingConfig2d};
use burn::prelude::*;
use burn::tensor::activation::relu;
use burn_store::{BurnpackStore, ModuleSnapshot};

fn padding(size: usize) -> PaddingConfig2d {
    PaddingConfig2d::Explicit(size, size, size, size)
}

fn conv<B: Backend>(channels: [usize; 2], kernel: usize, stride: usize) -> Conv2d<B> {
    Conv2dConfig::new(channels, [kernel; 2])
        .with_stride([stride; 2])
        .with_padding(padding(kernel / 2))
        .with_bias(false)
        .init(&Default::default())
}

fn norm<B: Backend>(channels: usize) -> BatchNorm<B> {
    BatchNormConfig::new(channels).init(&Default::default())
}

#[derive(Module, Debug)]
struct Downsample<B: Backend> {
    conv: Conv2d<B>,
    bn: BatchNorm<B>,
}

#[derive(Module, Debug)]
struct Block<B: Backend> {
    conv1: Conv2d<B>,
    bn1: BatchNorm<B>,
    conv2: Conv2d<B>,
    bn2: BatchNorm<B>,
    downsample: Option<Downsample<B>>,
}

impl<B: Backend> Block<B> {
    fn new(inputs: usize, outputs: usize) -> Self {
        let stride = outputs / inputs;
        Self {
            conv1: conv([inputs, outputs], 3, stride),
            bn1: norm(outputs),
            conv2: conv([outputs, outputs], 3, 1),
            bn2: norm(outputs),
            downsample: (stride > 1).then(|| Downsample {
                conv: conv([inputs, outputs], 1, stride),
                bn: norm(outputs),
            }),
        }
    }

    fn forward(&self, input: Tensor<B, 4>) -> Tensor<B, 4> {
        let hidden = relu(self.bn1.forward(self.conv1.forward(input.clone())));
        let shortcut = match &self.downsample {
            Some(down) => down.bn.forward(down.conv.forward(input)),
            None => input,
        };
        relu(self.bn2.forward(self.conv2.forward(hidden)) + shortcut)
    }
}

#[derive(Module, Debug)]
struct Layer<B: Backend> {
    blocks: Vec<Block<B>>,
}

impl<B: Backend> Layer<B> {
    fn new(inputs: usize, outputs: usize) -> Self {
        Self {
            blocks: vec![Block::new(inputs, outputs), Block::new(outputs, outputs)],
        }
    }
}

#[derive(Module, Debug)]
struct ResNet<B: Backend> {
    conv1: Conv2d<B>,
    bn1: BatchNorm<B>,
    layer1: Layer<B>,
    layer2: Layer<B>,
    layer3: Layer<B>,
    layer4: Layer<B>,
    fc: Linear<B>,
}

impl<B: Backend> ResNet<B> {
    fn new() -> Self {
        Self {
            conv1: conv([3, 64], 7, 2),
            bn1: norm(64),
            layer1: Layer::new(64, 64),
            layer2: Layer::new(64, 128),
            layer3: Layer::new(128, 256),
            layer4: Layer::new(256, 512),
            fc: LinearConfig::new(512, 1000).init(&Default::default()),
        }
    }

    fn forward(&self, image: Tensor<B, 4>) -> Tensor<B, 2> {
        let pool = MaxPool2dConfig::new([3, 3])
            .with_strides([2, 2])
            .with_padding(padding(1))
            .init();
        let mut hidden = pool.forward(relu(self.bn1.forward(self.conv1.forward(image))));
        for layer in [&self.layer1, &self.layer2, &self.layer3, &self.layer4] {
            for block in &layer.blocks {
                hidden = block.forward(hidden);
            }
        }
        self.fc.forward(hidden.mean_dim(3).mean_dim(2).flatten(1, 3))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let mut model = ResNet::<burn::backend::Flex>::new();
    let result = model.load_from(&mut BurnpackStore::from_file(&arguments[1]))?;
    assert!(result.missing.is_empty() && result.unused.is_empty(), "{result}");

    let pixels: Vec<f32> = std::fs::read(&arguments[2])?
        .chunks(4)
        .map(|bytes| f32::from_le_bytes(bytes.try_into().unwrap()))
        .collect();
    let image = Tensor::from_data(TensorData::new(pixels, [1, 3, 224, 224]), &Default::default());
    for logit in model.forward(image).into_data().iter::<f32>() {
        println!("{logit}");
    }
    Ok(())
}
