"""Serves a folder's files as a bucket and as a hub, with S3's delays.

Every answer starts after 30 ms, and a connection carries 90 MB/s. The kernel moves the bytes, by
sendfile(), so that this takes little of the CPU that the contenders need. It prints its address,
and then for each line of input how many bytes of files it has sent.

    /bucket/FILE                         an object, which honours If-Match
    /api/models/org/STEM/revision/REV    a repository with STEM.safetensors as model.safetensors
    /org/STEM/resolve/REV/PATH           a redirect to storage, signed for the request's Range
"""

import json
import os
import re
import socket
import sys
import threading
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from urllib.parse import parse_qs, quote, urlsplit

FIRST_BYTE_SECONDS = 0.03
BYTES_A_SECOND = 90e6
# A connection sends this much whenever it is due.
BURST_BYTES = 1 << 20
COMMIT = "c" * 40


class Service:
    def __init__(self, folder):
        self.folder = folder
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.sent_bytes = 0
        self._lock = threading.Lock()

    def accept(self):
        while True:
            peer, _ = self.listener.accept()
            threading.Thread(target=self.converse, args=(peer,), daemon=True).start()

    def converse(self, peer):
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Clients hang up on what they do not need.
        with peer, peer.makefile("rb") as lines, suppress(ConnectionError):
            while first := lines.readline():
                start = time.monotonic() + FIRST_BYTE_SECONDS
                headers = {}
                while line := lines.readline().decode().strip():
                    name, _, value = line.partition(":")
                    headers[name.lower()] = value.strip()
                method, target, _ = first.decode().split()
                status, fields, body = self.answer(target, headers)
                fields["Content-Length"] = len(body) if isinstance(body, bytes) else body[2]
                head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
                time.sleep(max(start - time.monotonic(), 0))
                peer.sendall(f"HTTP/1.1 {status} -\r\n{head}\r\n".encode())
                if method == "HEAD":
                    continue
                if isinstance(body, bytes):
                    peer.sendall(body)
                else:
                    self.send_paced(peer, *body, start)

    def send_paced(self, peer, path, offset, length, start):
        done = 0
        with path.open("rb", buffering=0) as file:
            while done < length:
                count = min(BURST_BYTES, length - done)
                if (wait := start + (done + count) / BYTES_A_SECOND - time.monotonic()) > 0:
                    time.sleep(wait)
                with self._lock:
                    self.sent_bytes += count
                end = done + count
                while done < end:
                    done += os.sendfile(peer.fileno(), file.fileno(), offset + done, end - done)

    def answer(self, target, headers):
        """The status, the headers, and either bytes or a file's path, offset and length."""
        _, _, path, query, _ = urlsplit(target)
        if found := re.fullmatch(r"/(bucket|storage)/([\w.]+)", path):
            if parse_qs(query).get("range", [headers.get("range")]) != [headers.get("range")]:
                return 403, {}, b""
            return self.object(self.folder / found[2], headers)
        found = re.match(r"(/api/models)?/org/(\w+)/(?:revision|resolve)/", path)
        if not found:
            return 404, {}, b""
        name = f"{found[2]}.safetensors"
        size, digest = (self.folder / name).stat().st_size, sha256(name.encode()).hexdigest()
        if found[1]:
            file = {"rfilename": "model.safetensors", "lfs": {"sha256": digest, "size": size}}
            return 200, {}, json.dumps({"sha": COMMIT, "siblings": [file]}).encode()
        signed = f"?range={quote(headers['range'])}" if "range" in headers else ""
        fields = {"X-Repo-Commit": COMMIT, "X-Linked-Etag": f'"{digest}"', "X-Linked-Size": size}
        return 302, {**fields, "Location": f"http://{self.address}/storage/{name}{signed}"}, b""

    def object(self, path, headers):
        if not path.is_file():
            return 404, {}, b""
        size = path.stat().st_size
        fields = {"ETag": f'"{size:032x}"'}
        if headers.get("if-match", fields["ETag"]) != fields["ETag"]:
            return 412, {}, b""
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", headers.get("range", ""))
        if not wanted:
            return 200, fields, (path, 0, size)
        first, last = int(wanted[1]), min(int(wanted[2] or size), size - 1)
        if first > last:
            return 416, {}, b""
        fields["Content-Range"] = f"bytes {first}-{last}/{size}"
        return 206, fields, (path, first, last + 1 - first)


if __name__ == "__main__":
    service = Service(Path(sys.argv[1]))
    threading.Thread(target=service.accept, daemon=True).start()
    print(service.address, flush=True)
    for _ in sys.stdin:
        print(service.sent_bytes, flush=True)
