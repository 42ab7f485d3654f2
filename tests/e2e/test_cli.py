"""The command line, as a person or a script uses it."""

import hashlib
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import threading

import numpy as np
import onnx
import pytest
from client_models import (
    CONFIG,
    NET,
    TINY_ONNX,
    every_type,
    save_config,
    save_custom_operator,
    save_initializers,
    save_net,
)
from drivers import run_cli
from harness import BIN, PROJECT, clean_environment, free_address
from proxy import Proxy
from safetensors.numpy import load_file, save_file


@pytest.fixture
def net(root):
    return save_net(root)


def names(server, *arguments):
    listing = json.loads(server.cli("ls", "--json", *arguments).stdout)
    return [tensor["name"] for tensor in listing["tensors"]]


def failure(server, *arguments):
    done = server.cli(*arguments, check=False)
    assert done.returncode == 1, done.stderr
    return done.stderr


def test_ls(server, net):
    done = server.cli("ls", net, "--rename", r"^module\.=", "--renumber", "--exclude", "typo")
    assert done.stdout == (
        "NAME         STORED NAME         DTYPE  SHAPE   SIZE\n"
        "fc.0.bias    module.fc.0.bias    F32    [3]     12 B\n"
        "fc.0.weight  module.fc.0.weight  F32    [3, 4]  48 B\n"
        "fc.1.weight  module.fc.2.weight  F16    [2, 3]  12 B\n"
        "steps        steps               I64    []       8 B\n"
        "\n"
        "4 tensors, 22 parameters, 80 B, safetensors\n"
    )
    assert re.fullmatch(r"warning: .*typo.*\n", done.stderr)


def test_steps_apply_in_the_order_given(server, net, tmp_path):
    assert names(server, net, "--rename", "steps=count", "--select", "count") == ["count"]
    assert names(server, net, "--select", "count", "--rename", "steps=count") == []
    assert names(server, net, "--select", "steps", "--select", "[b]ias", "--exclude", "[f]") == [
        "steps"
    ]
    view = tmp_path / "view.json"
    view.write_text('{"steps": [{"select": {"include": ["weight"]}}]}')
    assert names(server, net, "--view", view, "--select", "0") == ["module.fc.0.weight"]


def test_options_before_the_command_and_from_the_environment(server, net):
    early = run_cli("--select", "ls|steps", "--json", "-s", server.address, "ls", net)
    assert [each["name"] for each in json.loads(early.stdout)["tensors"]] == ["steps"]
    assert run_cli("ls", net, env={"LOADSTONE_SERVER": server.address}).returncode == 0
    overridden = run_cli("ls", net, "-s", server.address, env={"LOADSTONE_SERVER": free_address()})
    assert overridden.returncode == 0


def test_view_file_as_people_save_it(server, net, tmp_path):
    text = """// A comment with "quotes".
    {"steps": [ /* one, */
        {"rename": {"pattern": "^module\\\\.", "replacement": "a//b/*,]"}},
        {"select": {"include": ["bias",],},},  // last
    ]}"""
    (tmp_path / "view").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert names(server, net, "--view", tmp_path / "view") == ["a//b/*,]fc.0.bias"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"steps": [{"renam": {}}]}', "steps[0]: unknown field 'renam'; a Step has select, ren"),
        ('{"steps": [], "steps": []}', "'steps' is given twice"),
        ('{"topLevelKey": "a", "top_level_key": "b"}', "'top_level_key' is given twice"),
        ('{"graph": {"dimensions": {"n": 1, "n": 2}}}', "graph.dimensions: 'n' is given twice"),
        ('{"steps": [{"select": {}, "cast": {}}]}', "each need an object of their own"),
        ('{"steps": [{"cast": {"dtype": "bf16"}}]}', "DATA_TYPE_BF16"),
        ('{"steps": [{"select": {"include": "a"}}]}', "include: expected a list"),
        ('{"steps": [{"slice": {"axis": 1.5}}]}', "axis"),
        ('{\n"top_level_key": "a\\.b"}', r"line 2: in JSON a pattern's \. is written \\."),
        ('{"top_level_key": "\\bx"}', r"\b is written \\b"),
        ('{"steps": [\n{}\n{}]}', "line 3: a ',' or ':' is missing"),
        ("{steps: []}", "double quotes"),
        ('{"steps": [,]}', "not valid JSON"),
        ('{"steps": [', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("", "not valid JSON"),
        ("[]", "expected an object"),
        ('{"a\\', "written"),
        ("{} /* open", "no '*/'"),
        ("{}".encode("utf-16"), "UTF-16"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_view_files(tmp_path, content, words):
    (tmp_path / "v.json").write_bytes(content if isinstance(content, bytes) else content.encode())
    done = run_cli("ls", "m", "-s", free_address(), "--view", "v.json", cwd=tmp_path)
    assert done.returncode == 2
    assert "'v.json'" in done.stderr.decode()
    assert words in done.stderr.decode()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Commands:"),
        (["list"], "'list' is not a command; these are: ls, get"),
        (["ls"], "MODEL is required"),
        (["ls", "m", "--nope"], "--nope"),
        (["ls", "m", "--rename", "a"], "PATTERN=REPLACEMENT"),
        (["ls", "m", "--cast", "float"], "bf16"),
        (["ls", "m", "--precision", "f16"], "half, full, double"),
        (["codegen", "m", "-o", "c", "--target", "burn"], "burn-0.22, burn-0.21"),
        (["ls", "m", "--dim", "batch"], "batch=1"),
        (["ls", "m", "--view", "absent.json"], "No such file"),
        (["ls", "m", "--timeout", "soon"], "seconds"),
        (["get", "m", "-n", "-1"], "whole number"),
        (["get", "m", "[a]"], "--select"),
        (["get", "m", "[]"], "--select"),
        (["export", "m"], "--output is required"),
    ],
)
def test_usage_errors(arguments, words):
    done = run_cli(*arguments, env={"LOADSTONE_SERVER": free_address()})
    assert (done.returncode, done.stdout) == (2, b"")
    assert words in done.stderr.decode()


def test_the_manual_has_every_command_and_option():
    manual = "".join((PROJECT / "docs" / page).read_text() for page in ("cli.md", "values.md"))
    listed = run_cli("--help").stdout.decode().split("Commands:")[1]
    commands = re.findall(r"^  (\w+)  ", listed, re.MULTILINE)
    assert {"ls", "get", "upload", "tree", "config", "check", "export", "graph"} < set(commands)
    for command in commands:
        text = run_cli(command, "--help").stdout.decode()
        assert f"Example:\n  loadstone {command} " in text
        # Each view option of diff has a twin for its second model.
        text = text.replace("--b-", "--")
        for word in [f"loadstone {command}", *re.findall(r"--[a-z-]+|LOADSTONE_\w+", text)]:
            assert word in manual


def test_get_prints_first_values(server, net):
    assert server.cli("get", net, "module.fc.0.bias", "steps", "module.fc.0.weight").stdout == (
        "module.fc.0.bias  F32 [3]\n  [0.1, -1e-08, 1e+20]\n"
        "steps  I64 []\n  [7]\n"
        "module.fc.0.weight  F32 [3, 4]\n"
        "  [0.0, 0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, ...]\n"
    )
    assert "[TENSOR_NOT_FOUND]" in failure(server, "get", net, "step")


def test_get_every_type(server, root, tmp_path):
    arrays = every_type() | {"odd": np.array([np.nan, -np.inf]), "none": np.zeros((0, 2))}
    model = save_initializers(root / "types.onnx", arrays)
    tensors = json.loads(server.cli("get", model, "--json", "-n", 3).stdout)["tensors"]
    assert {tensor["name"] for tensor in tensors} == set(arrays)
    for tensor in tensors:
        name, array = tensor["name"], arrays[tensor["name"]]
        wanted = [complex(value) for value in array.ravel()[:3].tolist()]
        np.testing.assert_array_equal([complex(each) for each in tensor["values"]], wanted, name)
        if array.dtype.type.__module__ == "numpy":
            server.cli("get", model, name, "-o", tmp_path / "t.npy")
            np.testing.assert_array_equal(np.load(tmp_path / "t.npy"), array, strict=True)
        else:
            assert "--cast" in failure(server, "get", model, name, "-o", tmp_path / "t.npy")
    server.cli("get", model, "F8_E4M3", "-o", tmp_path / "t.npy", "--cast", "F8=f32")
    assert np.load(tmp_path / "t.npy").tolist() == arrays["F8_E4M3"].tolist()


def test_get_writes_raw_bytes_and_spares_what_is_no_file(server, net, tmp_path):
    name = "module.fc.0.weight"
    (tmp_path / "target").touch()
    (tmp_path / "link").symlink_to("target")
    server.cli("get", net, name, "--transpose", "weight", "-o", "link", cwd=tmp_path)
    assert (tmp_path / "target").read_bytes() == NET[name].T.tobytes()
    os.mkfifo(tmp_path / "pipe")
    assert "not a regular file" in failure(server, "get", net, name, "-o", tmp_path / "pipe")
    assert "no folder" in failure(server, "get", net, name, "-o", tmp_path / "a" / "b")
    assert "one tensor, not 4" in failure(server, "get", net, "-o", tmp_path / "all.npy")


def test_names_cannot_drive_the_terminal(server, root):
    name = "a\x1b[2J\n\u202e\x9bb"
    save_file({name: np.zeros(1)}, root / f"{name}.safetensors", {name: name})
    model = f"{name}.safetensors"
    for arguments in [["models"], *([each, model] for each in ("ls", "get", "tree", "config"))]:
        for flags in ([], ["--json"]):
            text = server.cli(*arguments, *flags).stdout
            assert "[2J" in text
            assert text.replace("\n", "").isprintable()
    assert names(server, model) == [name]
    assert failure(server, "get", model, "x").rstrip("\n").isprintable()


def test_tree(server, net):
    assert server.cli("tree", net, "--depth", 3).stdout == (
        "net.safetensors  (4 tensors, 22 parameters)\n"
        "├─ module  (3 tensors, 21 parameters)\n"
        "│  └─ fc  (list, 3 tensors, 21 parameters)\n"
        "│     ├─ 0  (2 tensors, 15 parameters)\n"
        "│     └─ 2  (1 tensor, 6 parameters)\n"
        "└─ steps  I64 []\n"
    )


def test_config(server, root):
    model = save_config(root)
    nested = json.loads(server.cli("config", model, "--json").stdout)
    assert repr(nested) == repr({**CONFIG, "args": {"width": 8}})
    lines = server.cli("config", model).stdout.splitlines()
    assert lines[:4] == [f"{key} = {CONFIG[key]}" for key in ("epoch", "seed", "rate", "one")]
    assert {"layers.1 = []", "layers.2.deep = null", "args.width = 8"} < set(lines)
    assert server.cli("config", model, "--top-level-key", "rate").stdout == "1e-08\n"


def test_check(server, root, net, tmp_path):
    assert server.cli("check", net, "--against", net).stdout.startswith("Fits: 4 applied")
    other = {"module.fc.0.weight": np.zeros((4, 3)), "module.fc.0.biases": np.zeros(3)}
    save_file(other, root / "other.safetensors")
    done = server.cli("check", net, "--against", "other.safetensors", check=False)
    assert done.returncode == 1
    assert re.search(r"missing +module.fc.0.biases +perhaps module.fc.0.bias\n", done.stdout)
    assert re.search(r"mismatched +module.fc.0.weight .*\[4, 3\].*\[3, 4\]", done.stdout)
    assert re.search(r"unused +steps\n", done.stdout)
    flags = ["--against", "other.safetensors", "--transpose", "weight", "--allow-partial"]
    assert json.loads(server.cli("check", net, *flags, "--json").stdout)["fits"]

    (tmp_path / "fit.json").write_text('{"targets": [{"name": "steps"}]} // Mine.')
    assert "1 applied" in server.cli("check", net, "--against", tmp_path / "fit.json").stdout
    assert "--against" in failure(server, "check", net)


def test_export(server, net, tmp_path):
    out = tmp_path / "out.SafeTensors"
    done = server.cli("export", net, "--precision", "half", "-o", out, "--json")
    assert json.loads(done.stdout) == {"files": [str(out)], "sizeBytes": str(out.stat().st_size)}
    with np.errstate(over="ignore"):
        for name, array in load_file(out).items():
            wanted = NET[name].astype(np.int16 if name == "steps" else np.float16)
            np.testing.assert_array_equal(array, wanted, strict=True)
    assert "--format" in failure(server, "export", net, "-o", tmp_path / "out.bin")
    server.cli("export", net, "-o", tmp_path / "out.bin", "--format", "burnpack")
    assert len(names(server, server.cli("upload", tmp_path / "out.bin").stdout.strip())) == 4

    before = out.read_bytes()
    assert "[VALUE_OUT_OF_RANGE]" in failure(server, "export", net, "--cast", "bias=i8", "-o", out)
    assert out.read_bytes() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_export_leaves_nothing(server, root, tmp_path_factory, number):
    save_file({"w": np.zeros(1 << 20)}, root / "big.safetensors")
    folder = tmp_path_factory.mktemp("out")
    under_way, ended = threading.Event(), threading.Event()
    with Proxy(server.address, 3 << 20, lambda: (under_way.set(), ended.wait())) as proxy:
        command = [
            BIN / "loadstone",
            "-s",
            proxy.address,
            "export",
            "big.safetensors",
            "-o",
            "a.bpk",
        ]
        # A shell's background job would otherwise pass on that it ignores SIGINT.
        command = ["env", "--default-signal", *command]
        process = subprocess.Popen(command, cwd=folder, env=clean_environment())
        assert under_way.wait(60)
        assert list(folder.iterdir())
        process.send_signal(number)
        status = process.wait()
        ended.set()
    assert status == -number
    assert list(folder.iterdir()) == []


def test_codegen(server, root, tmp_path):
    shutil.copy(TINY_ONNX, root)
    crate = tmp_path / "new" / "crate"
    arguments = ["codegen", "tiny.onnx", "-o", crate, "--crate-name", "tiny", "--dim", "batch=1"]
    server.cli(*arguments, "--precision", "half")
    written = {str(p.relative_to(crate)): p.read_bytes() for p in crate.rglob("*") if p.is_file()}
    request = {"target": "CODE_TARGET_BURN_0_21", "precision": "DATA_TYPE_F16"}
    request |= {"model": "tiny.onnx", "crate_name": "tiny", "graph": {"dimensions": {"batch": 1}}}
    assert written == server.files("GenerateCode", **request)
    assert "not empty" in failure(server, *arguments)
    server.cli(*arguments, "--overwrite", "--precision", "half", "--target", "burn-0.22")
    newer = server.files("GenerateCode", **request | {"target": "CODE_TARGET_BURN_0_22"})
    assert (crate / "src/lib.rs").read_bytes() == newer["src/lib.rs"] != written["src/lib.rs"]

    done = server.cli("codegen", save_custom_operator(root), "-o", tmp_path / "no", check=False)
    assert re.search(r"\n\w+ +odd +\S*Odd ", done.stdout)
    assert "[CODEGEN_UNSUPPORTED]" in done.stderr
    assert not (tmp_path / "no").exists()


def test_custom_operators_and_optional_passes(server, root, tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 17, "com.microsoft": 1]>
        g (float[2,2] x) => (float y) { a = com.microsoft.QuickGelu(x)  y = Det(a) }""")
    onnx.save(model, root / "det.onnx")
    assert "Sigmoid" in server.cli("graph", "det.onnx", "--enable-pass", "lower_operators").stdout
    arguments = ["codegen", "det.onnx", "-o", tmp_path / "crate", "--custom-ops"]
    assert "src/custom.rs" in server.cli(*arguments).stderr
    assert "pub fn det_1" in (tmp_path / "crate/src/custom.template.rs").read_text()
    (own := tmp_path / "crate/src/custom.rs").write_text("// Mine.")
    server.cli(*arguments, "--overwrite")
    assert own.read_text() == "// Mine."


def test_upload_models_and_delete(server, tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    (snapshot / ".git").mkdir(parents=True)
    (snapshot / ".git" / "junk").write_text("junk")
    (snapshot / "sub").mkdir()
    (snapshot / "empty").touch()
    blobs.mkdir()
    blob = blobs / save_net(blobs)
    (snapshot / "sub" / "a b.safetensors").symlink_to(blob)
    bundle = server.cli("upload", f"{snapshot}/", "--entry", "sub/a b.safetensors").stdout.strip()
    assert set(names(server, bundle)) == set(NET)
    done = server.cli("upload", blob, "--json")
    model = "sha256:" + hashlib.sha256(blob.read_bytes()).hexdigest()
    assert (json.loads(done.stdout), done.stderr) == ({"model": model}, "")
    assert re.search(rf"{bundle} +bundle +{blob.stat().st_size} B\n", server.cli("models").stdout)
    assert "is ready (80 B)" in server.cli("prefetch", model).stdout
    server.cli("delete", model)
    assert "[MODEL_NOT_FOUND]" in failure(server, "ls", model)

    assert "has no file 'x'" in failure(server, "upload", snapshot, "--entry", "x")
    os.mkfifo(tmp_path / "pipe")
    assert "not a regular file" in failure(server, "upload", tmp_path / "pipe")
    blob.unlink()
    assert "a b.safetensors': No such file" in failure(server, "upload", snapshot)


def test_progress_bar_on_a_terminal(server, root, net):
    screen, terminal = pty.openpty()
    command = [BIN / "loadstone", "-s", server.address, "upload", root / net]
    name = subprocess.check_output(command, stderr=terminal, env=clean_environment())
    shown = os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert name.startswith(b"sha256:")
    assert re.match(rb"\r\x1b\[KUploading \[ +\] +0%", shown)


def test_output_that_cannot_be_written_is_a_failure(server, net):
    with open("/dev/full", "w") as full:
        command = [BIN / "loadstone", "-s", server.address, "ls", net]
        assert subprocess.run(command, stdout=full, env=clean_environment()).returncode == 1
