#!/usr/bin/env python3
"""Prints code_books.h, from the tables of the installed `gguf` package.

core/formats/gguf/kernels/generate_code_books.py > core/formats/gguf/kernels/code_books.h
"""

import textwrap
from importlib import metadata

import numpy as np
from gguf import quants

GUARD = "LOADSTONE_CORE_FORMATS_GGUF_KERNELS_CODE_BOOKS_H_"


def table(c_type: str, name: str, items: list[str]) -> str:
    body = textwrap.fill(", ".join(items), 80, initial_indent="    ", subsequent_indent="    ")
    return f"inline constexpr {c_type} {name}[{len(items)}] = {{\n{body}}};\n"


def grid(name: str) -> str:
    """Each point as one little-endian word, of a signed byte for each element."""
    codec = getattr(quants, name)
    codec.init_grid()
    width = codec.grid_shape[1]
    words = codec.grid.astype(np.int8).reshape(-1).view(f"<u{width}")
    items = [f"0x{word:0{2 * width}x}" for word in words]
    return table(f"uint{8 * width}_t", f"kGrid{name}", items)


def values(name: str) -> str:
    return table("int8_t", f"kValues{name}", [str(k) for k in getattr(quants, name).kvalues])


def main() -> None:
    package = metadata.distribution("gguf")
    (licence,) = (file for file in package.files or () if file.name == "LICENSE")
    notice = (
        "Written by generate_code_books.py; do not edit.\n\n"
        "The code books of ggml's block types, which are part of the GGUF format.\n"
        f"They come from the `gguf` package {package.version} of llama.cpp, under its licence:\n\n"
        + licence.read_text()
    )
    parts = [
        "// clang-format off",
        "".join(f"// {line}".rstrip() + "\n" for line in notice.splitlines()),
        f"#ifndef {GUARD}\n#define {GUARD}\n",
        "#include <cstdint>\n",
        "namespace loadstone::gguf {\n",
        *(values(name) for name in ("IQ4_NL", "MXFP4")),
        table("uint8_t", "kEvenSigns", [str(signs) for signs in quants.IQ2_XXS.ksigns]),
        *(grid(name) for name in ("IQ1_S", "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S")),
        "}  // namespace loadstone::gguf\n",
        f"#endif  // {GUARD}",
    ]
    print("\n".join(parts))


if __name__ == "__main__":
    main()
