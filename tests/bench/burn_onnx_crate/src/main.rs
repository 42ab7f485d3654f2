//! Turns `model.onnx` into `model.rs` and `model.bpk`. The one flag is `--no-simplify`.

fn main() {
    burn_onnx::ModelGen::new()
        .input("model.onnx")
        .out_dir(".")
        .simplify(!std::env::args().any(|word| word == "--no-simplify"))
        .run_from_cli();
}
