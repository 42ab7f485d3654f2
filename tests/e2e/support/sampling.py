"""Chooses the cases of a large set that a run takes."""

import os
from dataclasses import dataclass

# Chooses the samples, and the cases of the tests that draw at random.
SEED = int(os.environ.get("LOADSTONE_TEST_SEED", 0))


@dataclass(frozen=True)
class Sampler:
    """Takes one case in `stride`, so that `stride` consecutive seeds cover a set between them.

    Cases come sorted by name, so a stride gives each operator its share, as a draw would not.
    """

    stride: int

    def __call__(self, cases):
        return cases[SEED % self.stride :: self.stride]

    def least(self, count):
        """What a sample should reach if the whole set reaches `count`, allowing for chance."""
        return count if self.stride == 1 else 0.9 * count / self.stride
