"""Runs the built server and calls it with plain gRPC, apart from our own clients."""

import functools
import itertools
import json
import os
import socket
import subprocess
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import grpc
import ml_dtypes
import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.rpc import error_details_pb2, status_pb2
from grpc_health.v1 import health_pb2, health_pb2_grpc

PROJECT = Path(__file__).resolve().parents[3]
BIN = Path(os.environ.get("LOADSTONE_TEST_BIN", PROJECT / "build" / "bin"))
SERVICE = "loadstone.v1.ModelService"
# Parallel workers take different ports, since a port is free until its server has started.
WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
PORTS = range(10_000 + WORKER, 30_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)))
PORT_NUMBERS = itertools.count(os.getpid() * 1009)

NUMPY_TYPES = {
    "BOOL": np.bool_,
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": ml_dtypes.bfloat16,
    "C64": np.complex64,
    "C128": np.complex128,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
    "F8_E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "F8_E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "F8_E8M0": ml_dtypes.float8_e8m0fnu,
}


@functools.cache
def api():
    """The API's descriptors, in a pool that cannot clash with the Python client's."""
    with tempfile.NamedTemporaryFile() as output:
        command = ["protoc", "-Iproto", "--include_imports", f"-o{output.name}"]
        protos = [f"loadstone/v1/{name}.proto" for name in ("model_service", "tensor_bytes")]
        subprocess.run([*command, *protos], cwd=PROJECT, check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(output.read()).file
    pool = descriptor_pool.DescriptorPool()
    for file in files:
        pool.Add(file)
    return pool


def message(type_name, /, **fields):
    """A loadstone.v1 message. Nested messages may be dicts, and enum values names."""
    descriptor = api().FindMessageTypeByName(f"loadstone.v1.{type_name}")
    return message_factory.GetMessageClass(descriptor)(**fields)


def dtype_name(number):
    """'F32' for DATA_TYPE_F32."""
    values = api().FindEnumTypeByName("loadstone.v1.DataType").values_by_number
    return values[number].name.removeprefix("DATA_TYPE_")


def reason_of(error):
    details = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
    for detail in status_pb2.Status.FromString(details).details:
        return error_details_pb2.ErrorInfo.FromString(detail.value).reason
    return None


@contextmanager
def refused(reason, *words):
    """Expects a call to fail with this reason and a message that has all the words."""
    with pytest.raises(grpc.RpcError) as caught:
        yield
    error = caught.value
    assert reason_of(error) == reason, error
    assert all(word in error.details() for word in words), error.details()


def health(channel, service=""):
    request = health_pb2.HealthCheckRequest(service=service)
    status = health_pb2_grpc.HealthStub(channel).Check(request, timeout=30).status
    return health_pb2.HealthCheckResponse.ServingStatus.Name(status)


def free_address():
    """Never the same twice, and below the ports that the kernel gives to connections."""
    while True:
        port = PORTS[next(PORT_NUMBERS) % len(PORTS)]
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return f"127.0.0.1:{port}"


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def clean_environment(**extra):
    """This process's environment without settings that would reach a real service."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("LOADSTONE_", "AWS_", "HF_"))
    }
    return {**inherited, **extra}


@dataclass
class Tensor:
    dtype: str
    shape: list[int]
    data: bytearray

    @property
    def array(self):
        return np.frombuffer(self.data, NUMPY_TYPES[self.dtype]).reshape(self.shape)


class Server:
    """A server process, from `with` to its end. It keeps its log and store in `scratch`."""

    def __init__(
        self,
        scratch,
        *flags,
        root=None,
        store=None,
        env=None,
        address=None,
        metrics_address=None,
        prefix=(),
        program=BIN / "loadstone-server",
    ):
        self.address = address or free_address()
        self.metrics_address = metrics_address or free_address()
        self.store = store or scratch / "store"
        self.log_path = scratch / "server.log"
        self.metadata = ()  # Sent with every call.
        self._env = clean_environment(HOME=str(scratch), **(env or {}))
        command = [*prefix, program, "--listen", self.address]
        command += ["--metrics-listen", self.metrics_address, "--store", self.store, *flags]
        self._command = [str(word) for word in command + (["--root", root] if root else [])]
        self._processes = []  # Copies share this, so that any of them may restart the server.

    @property
    def process(self):
        return self._processes[-1]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        status = self.process.poll()
        self.kill()
        assert status in (None, 0, -9), f"the server died with {status}: {self.log()[-2000:]}"

    def start(self):
        """Starts the process, or starts it again after kill()."""
        with self.log_path.open("wb") as log:
            process = subprocess.Popen(self._command, stdout=log, stderr=log, env=self._env)
        self._processes.append(process)
        wait_until(lambda: '"event":"serving"' in self.log() or self.process.poll() is not None)
        assert self.process.poll() is None, f"the server did not start: {self.log()}"
        self.channel = grpc.insecure_channel(self.address, [("grpc.use_local_subchannel_pool", 1)])

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.channel.close()

    def log(self):
        return self.log_path.read_text()

    def events(self, name):
        # The last line may still be being written.
        lines = map(json.loads, self.log().split("\n")[:-1])
        return [line for line in lines if line["event"] == name]

    def stub(self, method):
        """The method as gRPC's own callable, which takes messages."""
        descriptor = api().FindServiceByName(SERVICE).methods_by_name[method]
        sides = (descriptor.client_streaming, descriptor.server_streaming)
        kind = "_".join("stream" if streams else "unary" for streams in sides)
        return getattr(self.channel, kind)(
            f"/{SERVICE}/{method}",
            request_serializer=lambda request: request.SerializeToString(),
            response_deserializer=message_factory.GetMessageClass(
                descriptor.output_type
            ).FromString,
        )

    def call(self, method, timeout=120, **fields):
        """Returns the response, or an iterator over a stream's."""
        request = message(f"{method}Request", **fields)
        return self.stub(method)(request, timeout=timeout, metadata=self.metadata)

    def pages(self, method, **fields):
        pages = [self.call(method, **fields)]
        while token := pages[-1].next_page_token:
            pages.append(self.call(method, page_token=token, **fields))
        return pages

    def manifest(self, model, view=None):
        """Every page merged into one response."""
        first, *rest = self.pages("GetManifest", model=str(model), view=view)
        for page in rest:
            first.MergeFrom(page)
        return first

    def read(self, model, view=None, **fields):
        """Tensors by name. For a byte range, `data` is just that range."""
        tensors = {}
        for response in self.call("ReadTensors", model=str(model), view=view, **fields):
            for chunk in response.chunks:
                if chunk.HasField("info"):
                    info, start = chunk.info, chunk.offset
                    tensor = Tensor(dtype_name(info.dtype), list(info.shape), bytearray())
                    tensors[chunk.name] = tensor
                assert chunk.offset == start + len(tensors[chunk.name].data)
                tensors[chunk.name].data += chunk.data
        return tensors

    def files(self, method, **fields):
        """The bytes of each file that ExportModel or GenerateCode streams, by path."""
        files = {}
        for response in self.call(method, **fields):
            for chunk in response.chunks:
                content = files.setdefault(chunk.path, bytearray())
                assert chunk.offset == len(content)
                content += chunk.data
        return {path: bytes(content) for path, content in files.items()}

    def upload(self, data, **first):
        """Returns the model's name. `first` are the other fields of the first message."""
        size = 1 << 20
        requests = (
            message("UploadFileRequest", data=data[at : at + size], **({} if at else first))
            for at in range(0, len(data) or 1, size)
        )
        return self.stub("UploadFile")(requests, timeout=120, metadata=self.metadata).model

    def cli(self, *arguments, check=True, **options):
        command = [str(word) for word in (BIN / "loadstone", "--server", self.address, *arguments)]
        options.setdefault("env", clean_environment())
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
        assert not check or done.returncode == 0, done.stderr
        return done

    def metrics(self):
        """Sample values by their name and labels, as Prometheus's text format writes them."""
        with urllib.request.urlopen(f"http://{self.metrics_address}/metrics") as response:
            lines = response.read().decode().splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if line and not line.startswith("#"))
        return {name: float(value) for name, value in samples}
