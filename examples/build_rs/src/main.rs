//! Runs a model that build.rs generated, with its weights inside the program.

use burn::{backend::Flex, tensor::Tensor};

include!(concat!(env!("OUT_DIR"), "/model.rs"));

const WEIGHTS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/model/model.bpk"));

fn main() {
    let device = Default::default();
    let model = model::Model::<Flex>::from_bytes(WEIGHTS, &device).unwrap();
    let scores = model.forward(Tensor::from_floats([[1.0, -2.0, 3.0, -4.0]], &device));
    println!("{:?}", scores.into_data().to_vec::<f32>().unwrap());
}
