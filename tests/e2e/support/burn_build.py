"""How tests run cargo on crates that use Burn, so that Burn is compiled once for them all."""

import os
from dataclasses import dataclass
from pathlib import Path

from harness import PROJECT

TARGET_FOLDER = Path(os.environ.get("CARGO_TARGET_DIR", PROJECT / "build" / "cargo"))


@dataclass(frozen=True)
class Target:
    """A release of Burn that crates are generated for."""

    version: str
    # Those that cases may ask for.
    backends: tuple
    # Whether crates must pass clippy and rustfmt.
    is_linted: bool = False

    def __str__(self):
        return f"burn-{self.version}"

    @property
    def suffix(self):
        return self.version.replace(".", "_")

    @property
    def api_name(self):
        return f"CODE_TARGET_BURN_{self.suffix}"

    @property
    def features(self):
        """`simd` is what the docs recommend."""
        return "--features=" + ",".join(f"burn/{name.lower()}" for name in ("simd", *self.backends))


BURN_0_21 = Target("0.21", ("Flex", "NdArray", "Autodiff"))
# This release deprecates NdArray.
BURN_0_22 = Target("0.22", ("Flex", "Autodiff"), is_linted=True)
TARGETS = {str(target): target for target in (BURN_0_22, BURN_0_21)}
