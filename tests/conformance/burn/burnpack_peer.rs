//! Burn's side of the Burnpack tests. `save FOLDER` writes a sample in each way that Burn has, and
//! `load FILE` reads one in each way and prints what it holds.

use burn::module::{Module, Param, ParamId};
use burn::store::ModuleRecord;
use burn::tensor::kind::Basic;
use burn::tensor::{Bool, DType, Device, Int, Tensor};
use burn_store::burn_pack::{Reader, Scalar, Writer};
use burn_store::{BurnpackStore, ModuleSnapshot};
use std::path::Path;

const FLOATS: [DType; 4] = [DType::F16, DType::BF16, DType::F32, DType::F64];
const SIGNED: [DType; 4] = [DType::I8, DType::I16, DType::I32, DType::I64];
const UNSIGNED: [DType; 4] = [DType::U8, DType::U16, DType::U32, DType::U64];

#[derive(Module, Debug)]
struct Sample {
    floats: Vec<Param<Tensor<2>>>,
    signed: Vec<Param<Tensor<1, Int>>>,
    unsigned: Vec<Param<Tensor<1, Int>>>,
    mask: Param<Tensor<1, Bool>>,
}

fn sample() -> Sample {
    let device = Device::flex();
    let floats = |dtype| Tensor::from_data([[0.5, 1.5, 2.5], [-1.0, -2.0, -3.0]], (&device, dtype));
    let ints = |values: [i64; 3], dtype| {
        Param::initialized(ParamId::new(), Tensor::from_data(values, (&device, dtype)))
    };
    Sample {
        floats: FLOATS.map(floats).map(Param::from_tensor).into(),
        signed: SIGNED.map(|dtype| ints([1, -2, 3], dtype)).into(),
        unsigned: UNSIGNED.map(|dtype| ints([1, 2, 255], dtype)).into(),
        mask: Param::initialized(ParamId::new(), Tensor::from_data([true, false], &device)),
    }
}

fn save(folder: &Path) {
    let stored = folder.join("store.bpk");
    let mut store = BurnpackStore::from_file(&stored);
    sample().save_into(&mut store).unwrap();
    sample().save_file(folder.join("record.bpk")).unwrap();
    Writer::new(Reader::from_file(stored).unwrap().into_tensors().unwrap())
        .with_scalar("int", Scalar::Int(-7))
        .with_scalar("uint", Scalar::UInt(u64::MAX))
        .with_scalar("float", Scalar::Float(0.25))
        .with_scalar("bool", Scalar::Bool(true))
        .write_to_file(folder.join("scalars.bpk"))
        .unwrap();
}

fn show<const D: usize, K: Basic>(tensor: Tensor<D, K>) {
    let values: Vec<f64> = tensor.to_data().iter().collect();
    println!("{:?} {:?} {values:?}", tensor.dtype(), tensor.dims());
}

fn load(file: &Path) {
    let mut stored = sample();
    let mut store = BurnpackStore::from_file(file);
    stored.load_from(&mut store).unwrap();
    let recorded = sample().load_record(ModuleRecord::load(file).unwrap());
    for loaded in [stored, recorded] {
        loaded.floats.iter().for_each(|param| show(param.val()));
        loaded.signed.iter().for_each(|param| show(param.val()));
        loaded.unsigned.iter().for_each(|param| show(param.val()));
        show(loaded.mask.val());
    }
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    match arguments[1].as_str() {
        "save" => save(Path::new(&arguments[2])),
        _ => load(Path::new(&arguments[2])),
    }
}
