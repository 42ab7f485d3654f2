//! Runs one generated model: `PROGRAM CASE CRATE_FOLDER DATA_FOLDER`. An input or output is a file
//! of one line, such as "F32 2 3", and then its bytes.

use burn::tensor::{BasicOps, BoolStore, DType, Tensor, TensorData};
use std::path::PathBuf;

pub type Backend = burn::backend::Flex;

const TYPES: [(&str, DType); 13] = [
    ("BOOL", DType::Bool(BoolStore::Native)),
    ("U8", DType::U8),
    ("U16", DType::U16),
    ("U32", DType::U32),
    ("U64", DType::U64),
    ("I8", DType::I8),
    ("I16", DType::I16),
    ("I32", DType::I32),
    ("I64", DType::I64),
    ("F16", DType::F16),
    ("BF16", DType::BF16),
    ("F32", DType::F32),
    ("F64", DType::F64),
];

pub trait Value {
    fn from_data(data: TensorData) -> Self;
    fn into_data(self) -> TensorData;
}

impl<const D: usize, K: BasicOps<Backend>> Value for Tensor<Backend, D, K> {
    fn from_data(data: TensorData) -> Self {
        let dtype = data.dtype;
        Tensor::from_data(data, (&Default::default(), dtype))
    }

    fn into_data(self) -> TensorData {
        Tensor::into_data(self)
    }
}

macro_rules! native_values {
    ($($native:ty)*) => {$(
        impl Value for $native {
            fn from_data(data: TensorData) -> Self {
                assert_eq!(data.rank(), 0);
                data.iter().next().unwrap()
            }

            fn into_data(self) -> TensorData {
                TensorData::new(vec![self], [0usize; 0])
            }
        }
    )*};
}
native_values!(bool u8 u16 u32 u64 i8 i16 i32 i64 f32 f64);

pub struct Files {
    pub weights: PathBuf,
    data: PathBuf,
}

impl Files {
    pub fn from_arguments() -> (usize, Self) {
        let arguments: Vec<String> = std::env::args().collect();
        let weights = PathBuf::from(&arguments[2]).join("model.bpk");
        let data = PathBuf::from(&arguments[3]);
        (arguments[1].parse().unwrap(), Self { weights, data })
    }

    pub fn input<V: Value>(&self, index: usize) -> V {
        V::from_data(self.read(index))
    }

    pub fn output(&self, index: usize, value: impl Value) {
        self.write(index, value.into_data());
    }

    fn read(&self, index: usize) -> TensorData {
        let bytes = std::fs::read(self.data.join(format!("input{index}"))).unwrap();
        let end = bytes.iter().position(|&byte| byte == b'\n').unwrap();
        let mut words = std::str::from_utf8(&bytes[..end]).unwrap().split(' ');
        let name = words.next().unwrap();
        let dtype = TYPES.iter().find(|entry| entry.0 == name).unwrap().1;
        let shape: Vec<usize> = words.map(|word| word.parse().unwrap()).collect();
        if shape.contains(&0) {
            // Flex needs even an empty buffer to be aligned.
            let mut data = TensorData::new(Vec::<u64>::new(), shape);
            data.dtype = dtype;
            return data;
        }
        TensorData::from_bytes_vec(bytes[end + 1..].to_vec(), shape, dtype)
    }

    fn write(&self, index: usize, data: TensorData) {
        let name = TYPES.iter().find(|entry| entry.1 == data.dtype).unwrap().0;
        let extents: String = data
            .shape
            .iter()
            .map(|extent| format!(" {extent}"))
            .collect();
        let bytes = [format!("{name}{extents}\n").as_bytes(), data.as_bytes()].concat();
        std::fs::write(self.data.join(format!("output{index}")), bytes).unwrap();
    }
}
