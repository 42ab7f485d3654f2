"""Generates crates through the server, compiles many at a time, runs them and compares."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import grpc
import numpy as np
import onnx
from burn_build import BURN_0_21, TARGET_FOLDER, Target
from burn_signatures import arguments_source, results_source
from harness import NUMPY_TYPES, reason_of

TYPE_NAMES = {np.dtype(numpy_type): name for name, numpy_type in NUMPY_TYPES.items()}
BATCH_SIZE = 150
# The driver names the backends beyond Flex only with this feature.
DRIVER_FEATURES = "\n[features]\nevery-backend = []\n"
# What the docs recommend for speed.
OPTIMISED = ("--release", "--features=burn/simd,burn/x86-v4")
PROFILE = "\n[workspace]\n\n[profile.dev]\ndebug = false\nincremental = false\n"


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    # Pairs of inputs and expected outputs, all run on one crate.
    runs: list
    # As ONNX's own test runner has them.
    rtol: float = 1e-3
    atol: float = 1e-7
    # Allowed besides, as a share of an output's largest magnitude.
    scaled_tolerance: float = 0
    # Whether only the outputs' types and shapes can be compared.
    is_random: bool = False
    # If not, an output may have another element type, and a single number another rank.
    exact_types: bool = True
    # One of Target.backends. On "Autodiff" the expected outputs are the gradients of the weights.
    backend: str = "Flex"
    # Further fields of the request.
    options: dict = field(default_factory=dict)
    # If not 0, the crate is optimised, and `forward` is called this many times for each run.
    timed_calls: int = 0
    # Set by generate(): the target, and either files or refusals.
    target: Target = BURN_0_21
    files: dict = field(default_factory=dict)
    refusals: list = field(default_factory=list)
    # Set by check(): for each run, the CPU seconds of each timed call.
    seconds: list = field(default_factory=list)


def generate(server, root, case, target=BURN_0_21):
    """Asks for the case's crate. Returns whether there is one."""
    name = f"{case.name}.onnx"
    (root / name).write_bytes(case.model.SerializeToString())
    files, case.refusals, case.target = {}, [], target
    try:
        fields = {"model": name, "target": target.api_name, **case.options}
        for response in server.call("GenerateCode", **fields):
            case.refusals += response.refusals
            for chunk in response.chunks:
                files.setdefault(chunk.path, bytearray()).extend(chunk.data)
    except grpc.RpcError as error:
        assert reason_of(error) == "CODEGEN_UNSUPPORTED", f"{case.name}: {error.details()}"
    assert bool(files) != bool(case.refusals), case.name
    case.files = {path: bytes(content) for path, content in files.items()}
    return bool(files)


def generate_all(server, root, cases, target):
    """Those of `cases` whose backend the target has. None may be refused."""
    cases = [case for case in cases if case.backend in target.backends]
    for case in cases:
        assert generate(server, root, case, target), case.refusals
    return cases


def forward_source(module, case):
    """Rust that runs `model` on the inputs in `files`, and writes its outputs there."""
    inputs, outputs = case.runs[0]
    source = case.files["src/lib.rs"].decode()
    graph = case.model.graph
    weights = {tensor.name for tensor in graph.initializer}
    names = [value.name for value in graph.input if value.name not in weights]
    call = f"model.forward({arguments_source(module, names[: len(inputs)], source)})"
    if case.backend == "Autodiff":
        return f"files.gradients(&model, {call});"
    if case.timed_calls:
        call = f"files.timed({case.timed_calls}, || {call})"
    results = results_source([value.name for value in graph.output], source)
    writes = "".join(f"files.output({i}, {results[i]});" for i in range(len(outputs)))
    return f"let result = {call}; {writes}"


def call_source(index, case):
    if case.target == BURN_0_21:
        model, device = f"Model::<driver::{case.backend}>", "Default::default()"
    else:
        model, device = "Model", f"driver::{case.backend.lower()}()"
    # Both loaders get their turn.
    load = "from_file(&files.weights" if index % 8 else "from_bytes(&bytes(files)"
    return f"""
#[path = "../{case.name}/src/lib.rs"]
pub mod case{index};

fn run{index}(files: &Files) {{
    let model = case{index}::{model}::{load}, &{device}).unwrap();
    {forward_source(f"case{index}", case)}
}}
"""


def write_package(folder, cases):
    """A library with each crate as a module, and a program that runs any of them."""
    manifest = cases[0].files["Cargo.toml"].decode()
    manifest = re.sub(r'name = ".*"', 'name = "burn_cases"', manifest, count=1)
    (folder / "Cargo.toml").write_text(manifest + DRIVER_FEATURES + PROFILE)
    (folder / "src").mkdir(exist_ok=True)
    shutil.copy(Path(__file__).with_name("driver.rs"), folder / "src")
    release = Path(__file__).with_name(f"driver_{cases[0].target.suffix}.rs")
    shutil.copy(release, folder / "src/release.rs")
    (folder / "src/main.rs").write_text("fn main() { burn_cases::run() }")
    (folder / "src/lib.rs").write_text(
        "pub mod driver;\nuse driver::Files;\n"
        "fn bytes(files: &Files) -> Vec<u8> { std::fs::read(&files.weights).unwrap() }\n"
        "pub fn run() { let (case, files) = Files::from_arguments(); "
        f"[{', '.join(f'run{i}' for i in range(len(cases)))}][case](&files) }}\n"
        + "".join(call_source(index, case) for index, case in enumerate(cases))
    )


def cargo(folder, target, action, *arguments, optimised=False):
    environment = {**os.environ, "CARGO_TARGET_DIR": str(TARGET_FOLDER)}
    if target.is_linted:
        # Clippy as the compiler of this package alone: `cargo clippy` would check Burn anew.
        environment["RUSTC_WORKSPACE_WRAPPER"] = "clippy-driver"
    command = ["cargo", action, *(OPTIMISED if optimised else [target.features]), *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def build(folder, cases):
    """Returns the program, if it compiled, and the errors and warnings by case."""
    write_package(folder, cases)
    target, optimised = cases[0].target, bool(cases[0].timed_calls)
    flex_only = optimised or target.backends == ("Flex",)
    flags = ["--message-format=json", *([] if flex_only else ["--features=every-backend"])]
    done = cargo(folder, target, "build", *flags, optimised=optimised)
    program, faults = None, {}
    for line in map(json.loads, done.stdout.splitlines()):
        program = line.get("executable") or program
        if line["reason"] == "compiler-message" and line["message"]["spans"]:
            text = line["message"]["rendered"]
            place = re.search(r"--> src/\.\./([^/]+)/", text)
            assert place, text
            faults.setdefault(place[1], text)
    assert program or faults, done.stderr
    return program and shutil.copy(program, folder / "program"), faults


def write_array(path, array):
    """A list of arrays is a sequence."""
    if isinstance(array, list):
        path.mkdir()
        for i, item in enumerate(array):
            write_array(path / str(i), item)
        return
    array = np.asarray(array)
    header = " ".join([TYPE_NAMES[array.dtype], *map(str, array.shape)])
    path.write_bytes(header.encode() + b"\n" + array.tobytes())


def read_array(path):
    if path.is_dir():
        return [read_array(path / str(i)) for i in range(len(list(path.iterdir())))]
    header, content = path.read_bytes().split(b"\n", 1)
    name, *extents = header.decode().split()
    return np.frombuffer(content, NUMPY_TYPES[name]).reshape([int(extent) for extent in extents])


def compare(case, actual, expected):
    if isinstance(expected, list):
        assert len(actual) == len(expected), f"{len(actual)} tensors are not {len(expected)}"
        for pair in zip(actual, expected, strict=True):
            compare(case, *pair)
        return
    expected = np.asarray(expected)
    type_name = TYPE_NAMES[expected.dtype]
    if expected.ndim == 0 and type_name in ("F16", "BF16"):
        actual = actual.astype(expected.dtype)  # Such a scalar is an f32 in Rust.
    if case.exact_types:
        assert actual.dtype == expected.dtype, f"{actual.dtype} is not {expected.dtype}"
    elif actual.size == expected.size == 1:
        actual = actual.reshape(expected.shape)
    assert actual.shape == expected.shape, f"{actual.shape} is not {expected.shape}"
    if case.is_random:
        return
    if "F" not in type_name:
        np.testing.assert_array_equal(actual, expected)
        return
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    finite = np.isfinite(expected)
    largest = np.abs(expected[finite]).max(initial=0)
    rtol = max(case.rtol, 2**-6) if type_name == "BF16" else case.rtol
    np.testing.assert_allclose(actual, expected, rtol, case.atol + case.scaled_tolerance * largest)


def run(program, index, folder, case):
    """What is wrong with the case's results, or None."""
    for number, (inputs, outputs) in enumerate(case.runs):
        data = folder / f"run{number}"
        data.mkdir()
        for i, array in enumerate(inputs):
            write_array(data / f"input{i}", array)
        command = [program, str(index), folder, data]
        done = subprocess.run(command, capture_output=True, text=True, timeout=1800)
        if done.returncode != 0:
            return f"fails at run time: {done.stderr}"
        case.seconds.append([float(line) for line in done.stdout.split()])
        if (count := len(list(data.glob("output*")))) != len(outputs):
            return f"gives {count} outputs, not {len(outputs)}"
        for i, expected in enumerate(outputs):
            try:
                compare(case, read_array(data / f"output{i}"), expected)
            except AssertionError as error:
                return f"output {i} of run {number} is wrong: {error}"
    return None


def write_crate(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


def misformatted(folder, cases):
    """What rustfmt would change in the written crates, by case."""
    # Many crates have the same file.
    paths = {
        content: folder / case.name / path
        for case in cases
        for path, content in case.files.items()
        if case.target.is_linted and path.endswith(".rs")
    }
    if not paths:
        return {}
    command = ["rustfmt", "--edition=2024", "--check", "--color=never", *paths.values()]
    done = subprocess.run(command, capture_output=True, text=True)
    diffs = done.stdout.split(f"Diff in {folder}/")[1:]
    assert diffs or done.returncode == 0, done.stderr
    return {diff.partition("/")[0]: f"rustfmt would change {diff}" for diff in diffs}


def check(folder, cases):
    """Compiles and runs cases of one target. Returns the faults by name; a warning is one."""
    assert len({case.name for case in cases}) == len(cases), "two cases have one name"
    faults = {}
    for start in range(0, len(cases), BATCH_SIZE):
        batch, program = cases[start : start + BATCH_SIZE], None
        for case in batch:
            write_crate(folder / case.name, case.files)
        while not program and (batch := [case for case in batch if case.name not in faults]):
            program, messages = build(folder, batch)
            faults |= messages
        for index, case in enumerate(batch):
            if fault := run(program, index, folder / case.name, case):
                faults[case.name] = fault
    return misformatted(folder, cases) | faults
