//! Gives the `model.rs` that burn-onnx writes beside this file the loaders that the driver calls.

#![allow(warnings)]

mod model;

use burn::tensor::{Bytes, Device};
use std::path::Path;

pub struct Model;

impl Model {
    pub fn from_file(path: &Path, device: &Device) -> Option<model::Model> {
        Some(model::Model::from_file(path, device))
    }

    pub fn from_bytes(bytes: &[u8], device: &Device) -> Option<model::Model> {
        let bytes = Bytes::from_bytes_vec(bytes.to_vec());
        Some(model::Model::from_bytes(bytes, device))
    }
}
