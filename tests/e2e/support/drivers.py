"""The CLI, and so the C++ library, and the Python client behind one interface."""

import os
import re
import subprocess
from unittest import mock

import loadstone
import pytest
from harness import BIN, clean_environment


def run_cli(*arguments, env=None, **options):
    command = [str(word) for word in (BIN / "loadstone", *arguments)]
    environment = clean_environment(**(env or {}))
    return subprocess.run(command, capture_output=True, timeout=120, env=environment, **options)


class Cli:
    """Takes the options of loadstone.connect(), and fails as the Python client does."""

    def __init__(self, address, env=None, **options):
        self._env = env
        self._flags = ["--server", address]
        for name, value in options.items():
            flag = re.sub(r"^(tls_\w+)_file$", r"\1", name).replace("_", "-")
            self._flags += [f"--{flag}"] + ([] if value is True else [value])

    def _run(self, *arguments):
        done = run_cli(*self._flags, *arguments, env=self._env)
        if done.returncode == 0:
            return done.stdout
        assert done.returncode == 1, done.stderr
        message, reason = re.search(
            r"^error: (.*?)(?: \[(\w+)\])?$", done.stderr.decode(), re.MULTILINE
        ).groups("")
        raise loadstone.LoadstoneError(message, "", reason)

    def manifest(self, model):
        self._run("ls", model)

    def __getattr__(self, command):
        """The calls that take only a model, and have their commands' names."""
        return lambda model: self._run(command, model)

    def read(self, model, name):
        return self._run("get", model, name, "-o", "-")

    def export(self, model, path):
        self._run("export", model, "-o", path)

    def read_file(self, model, path):
        return self._run("files", model, path)

    def export_folder(self, model, folder, max_shard_bytes=0, paths=()):
        flags = [f"--only={path}" for path in paths]
        flags += [f"--max-shard-size={max_shard_bytes}"] if max_shard_bytes else []
        self._run("export", model, "--format", "folder", "-o", folder, *flags)

    def generate_code(self, model, folder):
        self._run("codegen", model, "-o", folder)

    def upload(self, path, entry=None, hash_first=False):
        flags = (["--entry", entry] if entry else []) + ["--hash-first"] * hash_first
        return self._run("upload", path, *flags).decode().strip()


class Python:
    def __init__(self, address, env=None, **options):
        self._address, self._env, self._options = address, env or {}, options

    def __getattr__(self, method):
        def call(*arguments, **options):
            with mock.patch.dict(os.environ, self._env):
                client = loadstone.connect(self._address, **self._options)
            with client:
                return getattr(client, method)(*arguments, **options)

        return call

    def read(self, model, name):
        return self.load(model, names=[name])[name].tobytes()


both_clients = pytest.mark.parametrize("connect", [Cli, Python])


def fails_with(reason, words=""):
    return pytest.raises(
        loadstone.LoadstoneError,
        check=lambda error: error.reason == reason and words in error.message,
    )
