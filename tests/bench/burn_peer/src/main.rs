//! Reads a PyTorch checkpoint with burn-store, taking each module for a Linear.
//! It is a contender as `../contender.py` describes. It stops at the tensors'
//! bytes, so Burn pays for neither a module nor a backend.

use std::error::Error;
use std::time::Instant;

use burn_store::{ModuleAdapter, ModuleStore, PyTorchToBurnAdapter, PytorchStore};

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: burn-peer FILE.pt")?;
    for _ in std::io::stdin().lines() {
        let start = Instant::now();
        let mut store = PytorchStore::from_file(&path).map_indices_contiguous(false);
        let mut tensors = Vec::new();
        for (name, snapshot) in store.get_all_snapshots()? {
            let mut snapshot = snapshot.clone();
            snapshot.path_stack = Some(name.split('.').map(String::from).collect());
            snapshot.container_stack = Some(vec!["Struct:Linear".into()]);
            tensors.push((name, PyTorchToBurnAdapter.adapt(&snapshot).to_data()?));
        }
        let seconds = start.elapsed().as_secs_f64();

        let mut digest = 0u64;
        for (name, data) in tensors {
            let mut crc = crc32fast::Hasher::new();
            crc.update(name.as_bytes());
            crc.update(data.as_bytes());
            digest += u64::from(crc.finalize());
        }
        println!("{seconds} {digest}");
    }
    Ok(())
}
