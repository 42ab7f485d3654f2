//! Generates the model's code and weights from an ONNX file. Needs `loadstone` on PATH.

use std::{env, fs, path::PathBuf, process::Command};

const MODEL: &str = "../models/tiny.onnx";

fn main() {
    println!("cargo::rerun-if-changed={MODEL}");
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    let status = Command::new("loadstone")
        .args(["codegen", "--local", MODEL, "--overwrite", "-o"])
        .arg(out.join("model"))
        .status()
        .expect("cannot run loadstone; put it on PATH");
    assert!(status.success(), "loadstone could not generate {MODEL}");

    // `#[path]` takes only a literal, so the declaration of the module is generated too.
    let root = out.join("model/src/lib.rs");
    fs::write(out.join("model.rs"), format!("#[path = {root:?}]\npub mod model;\n")).unwrap();
}
