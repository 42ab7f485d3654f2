"""How tests run cargo on crates that use Burn, so that Burn is compiled once for them all."""

import os
from pathlib import Path

from harness import PROJECT

TARGET_FOLDER = Path(os.environ.get("CARGO_TARGET_DIR", PROJECT / "build" / "cargo"))
# `simd` is what the docs recommend, and the others are the backends that cases may ask for.
FEATURES = "--features=burn/simd,burn/ndarray,burn/autodiff"
