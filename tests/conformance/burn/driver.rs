//! Runs one generated model: `PROGRAM CASE CRATE_FOLDER DATA_FOLDER`. An input or output is a file
//! of one line, such as "F32 2 3", and then its bytes. A sequence is a folder of such files.

use burn::tensor::{BoolStore, DType, Tensor, TensorData, bf16, f16};
use std::cell::Cell;
use std::ffi::c_long;
use std::path::{Path, PathBuf};

// driver_0_21.rs or driver_0_22.rs.
include!("release.rs");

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
native_values!(bool u8 u16 u32 u64 i8 i16 i32 i64 bf16 f16 f32 f64);

/// A shape, as burn-onnx passes it.
impl<const N: usize> Value for [i64; N] {
    fn from_data(data: TensorData) -> Self {
        data.iter().collect::<Vec<i64>>().try_into().unwrap()
    }

    fn into_data(self) -> TensorData {
        TensorData::new(self.to_vec(), [N])
    }
}

/// What `forward` takes and gives.
pub trait Stored {
    fn load(path: &Path) -> Self;
    fn save(self, path: &Path);
}

impl<V: Value> Stored for V {
    fn load(path: &Path) -> Self {
        V::from_data(read(path))
    }

    fn save(self, path: &Path) {
        write(path, self.into_data());
    }
}

impl<V: Value> Stored for Vec<V> {
    fn load(path: &Path) -> Self {
        let count = path.read_dir().unwrap().count();
        (0..count)
            .map(|i| V::load(&path.join(i.to_string())))
            .collect()
    }

    fn save(self, path: &Path) {
        std::fs::create_dir(path).unwrap();
        for (i, item) in self.into_iter().enumerate() {
            item.save(&path.join(i.to_string()));
        }
    }
}

pub struct Files {
    pub weights: PathBuf,
    data: PathBuf,
    /// What `clock` gave once the latest input was read.
    inputs_read: Cell<c_long>,
}

unsafe extern "C" {
    /// The CPU time of this process, in microseconds.
    safe fn clock() -> c_long;
}

impl Files {
    pub fn from_arguments() -> (usize, Self) {
        let arguments: Vec<String> = std::env::args().collect();
        let weights = PathBuf::from(&arguments[2]).join("model.bpk");
        let data = PathBuf::from(&arguments[3]);
        let files = Self {
            weights,
            data,
            inputs_read: Cell::new(0),
        };
        (arguments[1].parse().unwrap(), files)
    }

    pub fn input<V: Stored>(&self, index: usize) -> V {
        let value = V::load(&self.data.join(format!("input{index}")));
        self.inputs_read.set(clock());
        value
    }

    /// Calls `forward` repeatedly, and prints the CPU seconds of each call after its last input.
    pub fn timed<R>(&self, calls: usize, forward: impl Fn() -> R) -> R {
        let call = |_| {
            self.inputs_read.set(clock()); // A model may have no inputs.
            let result = forward();
            println!("{}", (clock() - self.inputs_read.get()) as f64 / 1e6);
            result
        };
        (1..calls).map(call).for_each(drop);
        call(0)
    }

    pub fn output(&self, index: usize, value: impl Stored) {
        value.save(&self.data.join(format!("output{index}")));
    }
}

fn read(path: &Path) -> TensorData {
    let bytes = std::fs::read(path).unwrap();
    let end = bytes.iter().position(|&byte| byte == b'\n').unwrap();
    let mut words = std::str::from_utf8(&bytes[..end]).unwrap().split(' ');
    let name = words.next().unwrap();
    let dtype = TYPES.iter().find(|entry| entry.0 == name).unwrap().1;
    let shape: Vec<usize> = words.map(|word| word.parse().unwrap()).collect();
    if shape.contains(&0) {
        // Flex needs even an empty buffer to be aligned.
        return with_dtype(TensorData::new(Vec::<u64>::new(), shape), dtype);
    }
    TensorData::from_bytes_vec(bytes[end + 1..].to_vec(), shape, dtype)
}

fn write(path: &Path, data: TensorData) {
    let (dtype, shape) = type_of(&data);
    let name = TYPES.iter().find(|entry| entry.1 == dtype).unwrap().0;
    let extents: String = shape.iter().map(|extent| format!(" {extent}")).collect();
    let bytes = [format!("{name}{extents}\n").as_bytes(), data.as_bytes()].concat();
    std::fs::write(path, bytes).unwrap();
}
