"""Calls a server's HTTP port, by hand and through the hub's own client."""

import http.client
import json
import socket
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass

import safetensors.numpy
from harness import clean_environment
from stand_ins import loopback_environment

HTTP = ("--http-listen", "127.0.0.1:0")


def http_address(server):
    # Not server.events(), which would parse all of a long log for each request.
    with server.log_path.open() as lines:
        serving = next(line for line in map(json.loads, lines) if line["event"] == "serving")
    return serving["http_address"]


def connect(server):
    host, port = http_address(server).split(":")
    return socket.create_connection((host, int(port)), timeout=60)


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def error(self):
        return self.status, self.headers["X-Error-Code"]


def fetch(server, target, method="GET", body=None, follow=True, tls=None, **headers):
    """Sends `target` as it is, with the token that the server's gRPC calls have."""
    address = http_address(server)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection = (
        http.client.HTTPSConnection(address, context=tls, timeout=120)
        if tls
        else http.client.HTTPConnection(address, timeout=120)
    )
    with closing(connection):
        while True:
            connection.request(method, target, body, {**dict(server.metadata), **headers})
            response = connection.getresponse()
            answer = Answer(response.status, response.headers, response.read())
            if not follow or answer.status != 307:
                return answer
            target = answer.headers["Location"]


def commit_of(server, repository):
    return fetch(server, f"/api/models/{repository}").json["sha"]


def hub_environment(url, home, **more):
    settings = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    return clean_environment(**loopback_environment(url), HF_HOME=str(home), **settings, **more)


def run_hub_client(address, home, script, **environment):
    """Runs `script`, which finds huggingface_hub as `hub`, and returns the finished process."""
    script = f"import pytest, huggingface_hub as hub, huggingface_hub.errors\n{script}"
    env = hub_environment(f"http://{address}", home, **environment)
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def weights_in(files, stem="model"):
    """The tensors that a reader of the folder would find, by the safetensors library."""
    if f"{stem}.safetensors" in files:
        return safetensors.numpy.load(files[f"{stem}.safetensors"])
    folder = stem[: stem.rfind("/") + 1]
    weight_map = json.loads(files[f"{stem}.safetensors.index.json"])["weight_map"]
    shards = {shard: safetensors.numpy.load(files[folder + shard]) for shard in weight_map.values()}
    assert sum(map(len, shards.values())) == len(weight_map)
    return {name: shards[shard][name] for name, shard in weight_map.items()}
