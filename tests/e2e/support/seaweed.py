"""A real S3 server on loopback, which checks signatures."""

import hashlib
import http.client
import json
import re
import subprocess
from contextlib import contextmanager
from datetime import datetime, timezone
from urllib.parse import quote, urlencode

from harness import clean_environment, free_address, wait_until
from stand_ins import Reply, Request, loopback_environment, signature_v4

KEY_ID, SECRET, REGION = "loadstone", "se/cret+key", "us-east-1"


def metadata_of(headers):
    return {name: value for name, value in headers.items() if "x-amz-meta-" in name.lower()}


class Seaweed:
    def __init__(self, address):
        self.address = address
        self.environment = {
            **loopback_environment(f"http://{address}"),
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }

    def send(self, method, path, body=b"", **query):
        """Returns the status and the body."""
        reply = self.forward(Request(method, path, query, {}, body))
        return reply.status, reply.body

    def forward(self, request):
        """Signs the request anew. Of its headers and the answer's, only metadata passes."""
        method, path, query, body = request.method, request.path, request.query, request.body
        time = datetime.now(timezone.utc).strftime("%Y%m%dT%H%M%SZ")
        digest = hashlib.sha256(body).hexdigest()
        headers = {"host": self.address, "x-amz-content-sha256": digest, "x-amz-date": time}
        headers |= metadata_of(request.headers)
        names = sorted(headers)
        signature = signature_v4(Request(method, path, query, headers, body), names, SECRET, REGION)
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={KEY_ID}/{time[:8]}/{REGION}/s3/aws4_request, "
            f"SignedHeaders={';'.join(names)}, Signature={signature}"
        )
        connection = http.client.HTTPConnection(self.address, timeout=60)
        try:
            connection.request(method, f"{quote(path)}?{urlencode(query)}", body, headers)
            response = connection.getresponse()
            return Reply(response.status, metadata_of(response.headers), response.read())
        except ConnectionError:
            return Reply(None)
        finally:
            connection.close()

    def put(self, path, body):
        status, answer = self.send("PUT", path, body)
        assert status == 200, answer

    def keys(self, bucket, prefix):
        status, answer = self.send("GET", f"/{bucket}", prefix=prefix)
        assert status == 200, answer
        return [key for key in re.findall("<Key>(.*?)</Key>", answer.decode()) if key[-1] != "/"]


@contextmanager
def run_seaweed(folder, bucket):
    """Runs SeaweedFS, with one bucket."""
    identity = {"name": "tests", "actions": ["Admin", "Read", "Write", "List"]}
    identity["credentials"] = [{"accessKey": KEY_ID, "secretKey": SECRET}]
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = [
        f"{p}.port{kind}" for p in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
    ]
    ports = set()
    while len(ports) < len(parts):
        ports.add(free_address().rpartition(":")[2])
    options = dict(zip(parts, ports, strict=True))
    options |= dict.fromkeys(["ip", "ip.bind", "s3.ip.bind"], "127.0.0.1")
    options |= {"dir": ".", "s3": "true", "s3.config": "s3.json", "s3.port.iceberg": 0}
    options |= {"s3.localSocket": "s3.sock", "filer.localSocket": "filer.sock"}
    options |= {"master.telemetry": "false", "master.peers": "none"}
    options |= {"master.volumeSizeLimitMB": 256, "volume.max": 32, "volume.minFreeSpace": 0}
    command = ["weed", "server", *(f"-{name}={value}" for name, value in options.items())]
    with (folder / "weed.log").open("wb") as log:
        environment = clean_environment(HOME=str(folder))
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        s3 = Seaweed(f"127.0.0.1:{options['s3.port']}")

        def is_ready():
            assert process.poll() is None, (folder / "weed.log").read_text()[-2000:]
            s3.send("PUT", f"/{bucket}")
            return s3.send("PUT", f"/{bucket}/ready", b"x" * 10_000)[0] == 200

        wait_until(is_ready, seconds=120)
        yield s3
    finally:
        process.kill()
        process.wait()
