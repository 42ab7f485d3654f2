"""Local use: the CLI and the Python client with a private server."""

import json
import os
import signal
import socket
import stat
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import loadstone
import numpy as np
import pytest
from harness import BIN, PROJECT, clean_environment, wait_until
from safetensors.numpy import load_file, save, save_file
from stand_ins import Hub, HubStorage, loopback_environment

WEIGHTS = {"fc.weight": np.arange(6, dtype=np.float32).reshape(2, 3)}
SERVER = BIN / "loadstone-server"
DEFAULT_PORT = 50051


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    """Moves to a folder with a model. Gives the TMPDIR, which servers must leave empty."""
    save_file(WEIGHTS, tmp_path / "model.safetensors")
    monkeypatch.chdir(tmp_path)
    for name in os.environ.keys() - clean_environment().keys():
        monkeypatch.delenv(name)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("TMPDIR", folder)
        yield Path(folder)
        assert os.listdir(folder) == []


def cli(*words, status=0, **env):
    done = subprocess.run(
        [BIN / "loadstone", *words], capture_output=True, text=True, env=clean_environment(**env)
    )
    assert done.returncode == status, done.stderr
    return done


def test_paths_mean_what_they_do_in_a_shell(tmp_path):
    Path("a/b").mkdir(parents=True)
    Path("link").symlink_to("a/b")
    Path("a/only.safetensors").symlink_to("../model.safetensors")
    paths = ["model.safetensors", tmp_path / "model.safetensors", "link/../only.safetensors", "."]
    with ThreadPoolExecutor() as pool:
        outputs = [tmp_path / "a" / "b" / f"{i}.safetensors" for i in range(len(paths))]
        runs = pool.map(lambda path, out: cli("--local", "export", path, "-o", out), paths, outputs)
        assert [done.stderr for done in runs] == [""] * len(paths)
    for output in outputs:
        np.testing.assert_equal(load_file(output), WEIGHTS)
    # It exists under the root, but not under the working folder.
    assert "MODEL_NOT_FOUND" in cli("ls", "--local", "etc/passwd", status=1).stderr


def test_shards_are_found_beside_a_link_as_in_a_hub_cache():
    Path("blobs").mkdir()
    Path("snapshot").mkdir()
    index = {"weight_map": {"fc.weight": "part.safetensors"}}
    files = {"model.safetensors.index.json": json.dumps(index).encode()}
    for number, (name, data) in enumerate((files | {"part.safetensors": save(WEIGHTS)}).items()):
        Path(f"blobs/{number}").write_bytes(data)
        Path("snapshot", name).symlink_to(f"../blobs/{number}")
    assert "fc.weight" in cli("ls", "--local", "snapshot/model.safetensors.index.json").stdout


def test_models_lists_below_the_working_folder():
    Path("sub").mkdir()
    save_file(WEIGHTS, "sub/other.safetensors")
    for prefix, names in [
        ("", ["model.safetensors", "sub/other.safetensors"]),
        ("sub/../m", ["sub/../model.safetensors"]),
    ]:
        listing = json.loads(cli("models", "--local", "--json", prefix).stdout)
        assert [entry["model"] for entry in listing["models"]] == names


@pytest.mark.parametrize("command", ["upload", "delete", "prefetch"])
def test_commands_that_store_refuse(command):
    assert "keeps nothing" in cli(command, "--local", "model.safetensors", status=2).stderr


def test_a_real_servers_settings_are_ignored_but_limits_apply(tmp_path):
    settings = {"STORE": str(tmp_path / "store"), "ROOT": "/absent", "TLS_KEY": "absent"}
    settings |= {"SERVER": f"unix:{tmp_path}/absent", "METRICS_LISTEN": "no address"}
    env = {f"LOADSTONE_{name}": value for name, value in settings.items()}
    assert "fc.weight" in cli("ls", "--local", "model.safetensors", **env).stdout
    assert not (tmp_path / "store").exists()
    done = cli("ls", "--local", "model.safetensors", status=1, LOADSTONE_MAX_HEADER_BYTES="8")
    assert "max-header-bytes" in done.stderr
    assert "not both" in cli("ls", "--local", "-s", "unix:absent", "x", status=2).stderr


def test_hub_models_work_and_a_bad_hub_setting_spares_local_files():
    with HubStorage() as storage, Hub(storage) as hub:
        hub.commit("org/small", {"model.safetensors": save(WEIGHTS)})
        env = loopback_environment(hub.url)
        cli("export", "--local", "hf://org/small", "-o", "out.safetensors", **env)
    np.testing.assert_equal(load_file("out.safetensors"), WEIGHTS)
    env["HF_ENDPOINT"] = "no url"
    assert "fc.weight" in cli("ls", "--local", "model.safetensors", **env).stdout
    assert "HF_ENDPOINT" in cli("ls", "--local", "hf://org/small", status=1, **env).stderr


def test_the_cli_goes_local_only_where_no_server_is_meant(start_server, root, tmp_path):
    # Holding the default port without listening makes sure that nobody else's server is called.
    with socket.socket() as held:
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            held.bind(("127.0.0.1", DEFAULT_PORT))
        except OSError:
            pytest.skip("another program has the default port")
        done = cli("ls", "model.safetensors")
        assert "fc.weight" in done.stdout and "--local" in done.stderr
        assert "MODEL_NOT_FOUND" in cli("ls", "./absent.pt", status=1).stderr
        for words in [
            ["ls", "absent.pt"],
            ["ls", "model.safetensors", "--wait-for-server", "--retry-for", "0"],
            ["ls", "model.safetensors", "--server", f"127.0.0.1:{DEFAULT_PORT}"],
            ["prefetch", "model.safetensors"],
        ]:
            assert "no answer" in cli(*words, status=1).stderr
        named = cli("ls", "model.safetensors", status=1, LOADSTONE_SERVER=f"unix:{tmp_path}/none")
        assert "no answer" in named.stderr

        save_file({"served": np.zeros(1)}, root / "model.safetensors")
        start_server(root=root, address=f"127.0.0.1:{DEFAULT_PORT}")
        done = cli("ls", "model.safetensors")
        assert "served" in done.stdout and done.stderr == ""


def test_python_follows_the_working_folder_and_stores_nothing(private_folders, monkeypatch):
    with loadstone.local(SERVER) as client:
        (folder,) = private_folders.iterdir()
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        manifest = client.manifest("model.safetensors")
        Path("sub").mkdir()
        save_file({"other": np.ones(1)}, "sub/model.safetensors")
        monkeypatch.chdir("sub")
        assert list(client.load(Path("model.safetensors"))) == ["other"]
        np.testing.assert_equal(dict(client.load(manifest)), WEIGHTS)
        with pytest.raises(loadstone.LoadstoneError, match="stores nothing"):
            client.upload("model.safetensors")
        with pytest.raises(loadstone.LoadstoneError, match="MODEL_NOT_FOUND"):
            client.manifest("sha256:" + "0" * 64)


def test_python_finds_the_server_on_path_and_needs_no_close(monkeypatch, private_folders):
    monkeypatch.setenv("PATH", str(BIN))
    tensors = loadstone.local().iter_tensors("model.safetensors")
    np.testing.assert_equal(dict(tensors), WEIGHTS)
    del tensors
    assert list(private_folders.iterdir()) == []
    monkeypatch.setenv("PATH", "/absent")
    with pytest.raises(loadstone.LoadstoneError, match="on PATH"):
        loadstone.local()
    monkeypatch.setenv("LOADSTONE_MAX_STEPS", "many")
    with pytest.raises(loadstone.LoadstoneError, match="did not start.*max-steps"):
        loadstone.local(SERVER)


def test_the_server_dies_with_its_parent_even_if_a_fork_lives_on(private_folders):
    script = f"""
import os, sys, loadstone
client = loadstone.local({str(SERVER)!r})
if os.fork() != 0:
    print("ready", flush=True)
sys.stdin.read()
os._exit(0)
"""
    env = clean_environment(PYTHONPATH=str(PROJECT / "client/python/src"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], env=env, **pipes) as parent:
        assert parent.stdout.readline() == b"ready\n"
        assert len(list(private_folders.iterdir())) == 1
        parent.send_signal(signal.SIGKILL)
        wait_until(lambda: not any(private_folders.iterdir()))
