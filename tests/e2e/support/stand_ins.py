"""Loopback stand-ins for the hub, its storage, S3 and AWS's credential services."""

import hashlib
import hmac
import json
import re
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import sleep
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes = b""


@dataclass
class Reply:
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    cut_at: int | None = None  # The connection drops after this many bytes of the body.
    slow_bytes: int = 0  # So many of the body's first bytes are each followed by a pause of 9 s.


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # Clients hang up on what they do not need.
            super().handle()

    def serve(self):
        url = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        body = self.rfile.read(int(headers.get("content-length", 0)))
        reply = self.server.owner.take(
            Request(self.command, unquote(url.path), query, headers, body)
        )
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(reply.body), **reply.headers}.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            for byte in reply.body[: reply.slow_bytes]:
                self.wfile.write(bytes([byte]))
                sleep(9)
            self.wfile.write(reply.body[reply.slow_bytes : reply.cut_at])
        self.close_connection |= reply.cut_at is not None

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = serve

    def log_message(self, *_):
        pass


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128


class Service:
    """Answers HTTP on loopback within a `with`, and records what it was asked."""

    def __init__(self, identity=None):
        self.requests = []
        self.sent_bytes = 0
        self.faults = []  # Each turns one true reply, in order, into the one to send.
        self.ignores_ranges = False
        self._lock = threading.Lock()
        self._listener = _Listener(("127.0.0.1", 0), _Handler)
        self._listener.owner = self
        if identity:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(identity.certificate, identity.key)
            self._listener.socket = tls.wrap_socket(self._listener.socket, server_side=True)
        self.url = f"http{'s' if identity else ''}://127.0.0.1:{self._listener.server_port}"

    def __enter__(self):
        threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown()
        self._listener.server_close()

    def take(self, request):
        with self._lock:
            self.requests.append(request)
            reply = self.answer(request)
            if self.faults:
                reply = self.faults.pop(0)(reply)
            if request.method != "HEAD" and reply.status < 400:
                self.sent_bytes += len(reply.body[: reply.cut_at])
        return reply

    def answer(self, request):
        return Reply(404)

    def file(self, request, data, headers):
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("range", ""))
        if not wanted or self.ignores_ranges:
            return Reply(200, headers, data)
        first, last = int(wanted[1]), min(int(wanted[2] or len(data)), len(data) - 1)
        if first > last:
            return Reply(416, {"Content-Range": f"bytes */{len(data)}"})
        extent = {"Content-Range": f"bytes {first}-{last}/{len(data)}"}
        return Reply(206, {**headers, **extent}, data[first : last + 1])


def loopback_environment(url):
    """Points every service that a server might call at `url`."""
    names = ["HF_ENDPOINT", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL_STS"]
    names += ["AWS_CONTAINER_SERVICE_ENDPOINT", "AWS_EC2_METADATA_SERVICE_ENDPOINT"]
    return {**dict.fromkeys(names, url), "no_proxy": "127.0.0.1,localhost"}


class HubStorage(Service):
    """Serves large files by signed address. Changing `signature` expires the old addresses.

    An address that was asked for with a Range is good for that range alone.
    """

    def __init__(self):
        super().__init__()
        self.blobs, self.signature = {}, "secret-1"

    def answer(self, request):
        if request.query.get("signature") != self.signature:
            return Reply(403)
        if request.query.get("range") not in (None, request.headers.get("range")):
            return Reply(403, body=b"Auth failed: invalid range")
        return self.file(request, self.blobs[request.path[1:]], {"ETag": '"of-the-storage"'})


def is_lfs(data):
    return len(data) > 10_000


def hub_etag(data):
    """The SHA-256 of an LFS file, and git's own hash of any other."""
    git_blob = b"blob %d\0" % len(data)
    return (hashlib.sha256(data) if is_lfs(data) else hashlib.sha1(git_blob + data)).hexdigest()


class Hub(Service):
    """Holds repositories. Files over 10 kB lie in `storage`, as the hub's LFS files do."""

    def __init__(self, storage, identity=None):
        super().__init__(identity)
        self.storage = storage
        self.token = "hf_right"
        self.access = {}  # Repository to "private", "gated" or "forbidden".
        self.renamed = {}
        self.is_down = False
        self.lists_blobs = True  # Mirrors may ignore `blobs=true`.
        self.head_has_length = True
        self._commits = {}  # Repository to revision to (commit, {path: (etag, data)}).

    def commit(self, repo, files, revision="main"):
        hashed = {path: (hub_etag(data), data) for path, data in files.items()}
        self.storage.blobs.update(hashed.values())
        commit = hashlib.sha1(repr([(p, e) for p, (e, _) in hashed.items()]).encode()).hexdigest()
        self._commits.setdefault(repo, {}).update(
            dict.fromkeys([revision, commit], (commit, hashed))
        )
        return commit

    def answer(self, request):
        api = re.fullmatch(r"/api/models/([^/]+/[^/]+)/(revision|tree)/(.+)", request.path)
        file = re.fullmatch(r"/([^/]+/[^/]+)/(resolve)/(refs/pr/\d+|[^/]+)/(.+)", request.path)
        repo, kind, revision = (api or file).groups()[:3]
        if self.is_down:
            return Reply(503)
        if repo in self.renamed:
            path = quote(request.path.replace(repo, self.renamed[repo]))
            return Reply(307, {"Location": f"{path}?{urlencode(request.query)}"})
        if refusal := self._refusal(request, repo, revision):
            return refusal
        commit, files = self._commits[repo][revision]
        if kind == "resolve":
            return self._resolve(request, commit, files.get(file[4]))
        tree = [
            {"type": "file", "path": p, "size": len(d), "oid": e} for p, (e, d) in files.items()
        ]
        gated = self.access.get(repo) == "gated"
        siblings = [self._sibling(request, gated, path, *file) for path, file in files.items()]
        info = {"id": repo, "sha": commit, "gated": gated and "auto", "siblings": siblings}
        return Reply(body=json.dumps(tree if kind == "tree" else info).encode())

    def _sibling(self, request, gated, path, etag, data):
        if request.query.get("blobs", "").lower() != "true" or not self.lists_blobs:
            return {"rfilename": path}
        entry = {"rfilename": path, "size": len(data), "blobId": etag}
        if is_lfs(data):  # Git holds only a pointer.
            shown = "*" * 64 if gated and "authorization" not in request.headers else etag
            entry["blobId"] = hub_etag(etag.encode())
            entry["lfs"] = {"sha256": shown, "size": len(data), "pointerSize": 134}
        return entry

    def _refusal(self, request, repo, revision):
        token, access = request.headers.get("authorization"), self.access.get(repo)
        if token == "Bearer hf_oauth_expired":
            return Reply(401, {"X-Error-Message": "OAuth token has expired"})
        if token not in (None, f"Bearer {self.token}"):
            return Reply(401, {"X-Error-Message": "Invalid credentials in Authorization header"})
        if repo not in self._commits or (access == "private" and not token):
            says_why = token or "/resolve/" in request.path
            return Reply(
                404 if token else 401, {"X-Error-Code": "RepoNotFound"} if says_why else {}
            )
        # A gated repository's card is open to all.
        is_guarded = "/resolve/" in request.path and not request.path.endswith("/README.md")
        if access == "gated" and not token and is_guarded:
            return Reply(401, {"X-Error-Code": "GatedRepo"})
        if access == "forbidden":
            return Reply(403, {"X-Error-Message": "Access to this resource is disabled."})
        if revision not in self._commits[repo]:
            return Reply(404, {"X-Error-Code": "RevisionNotFound"})
        return None

    def _resolve(self, request, commit, file):
        headers = {"X-Repo-Commit": commit}
        if file is None:
            return Reply(404, {**headers, "X-Error-Code": "EntryNotFound"})
        etag, data = file
        if not is_lfs(data):
            if request.method == "HEAD" and not self.head_has_length:
                headers["Content-Length"] = None
            return self.file(request, data, {**headers, "ETag": f'W/"{etag}"'})
        headers |= {"X-Linked-Etag": f'"{etag}"', "X-Linked-Size": len(data), "ETag": '"pointer"'}
        headers["Location"] = f"{self.storage.url}/{etag}?signature={self.storage.signature}"
        if "range" in request.headers:
            headers["Location"] += f"&range={quote(request.headers['range'])}"
        return Reply(302, headers, b"Found")


def signature_v4(request, signed_headers, secret, region, service="s3"):
    """The signature that AWS's documentation prescribes for a request."""
    time = request.headers["x-amz-date"]
    scope = [time[:8], region, service, "aws4_request"]
    query = sorted((quote(name, ""), quote(value, "")) for name, value in request.query.items())
    canonical = [request.method, quote(request.path), "&".join(map("=".join, query))]
    canonical += [f"{name}:{request.headers[name]}" for name in signed_headers]
    canonical += ["", ";".join(signed_headers), hashlib.sha256(request.body).hexdigest()]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for part in [*scope, "\n".join(["AWS4-HMAC-SHA256", time, "/".join(scope), digest])]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def aws_error(status, code, message="", **more):
    fields = "".join(
        f"<{k}>{v}</{k}>" for k, v in {"Code": code, "Message": message, **more}.items()
    )
    return Reply(status, body=f"<Error>{fields}</Error>".encode())


class Aws(Service):
    """The services that give keys, and an S3 that serves `objects` to the keys that they gave."""

    ROLES = "/latest/meta-data/iam/security-credentials/"

    def __init__(self):
        super().__init__()
        self.objects = {}  # By "/BUCKET/KEY".
        self.regions = {}  # By bucket, unless it is us-east-1.
        self.needs_virtual_hosts = False
        self.identity_token = "jwt+1"
        self.key_lifetime = timedelta(hours=1)
        self.keys = {}  # By id: the secret, the session token and the expiry.

    def answer(self, request):
        if request.headers["host"].count(".localhost"):
            return self._s3(request, f"/{request.headers['host'].split('.')[0]}{request.path}")
        if request.path.startswith("/latest/"):
            return self._instance_metadata(request)
        if request.path == "/v1/credentials":  # EKS Pod Identity.
            if request.headers.get("authorization") != self.identity_token:
                return Reply(401)
            return Reply(body=json.dumps(self.new_keys("Token")).encode())
        if request.path == "/v2/credentials/task":  # ECS.
            return Reply(body=json.dumps(self.new_keys("Token")).encode())
        if request.path == "/":
            return self._assume_role(request)
        if self.needs_virtual_hosts:
            return aws_error(403, "SecondLevelDomainForbidden", "Please use virtual hosted style")
        return self._s3(request, request.path)

    def _instance_metadata(self, request):
        if (request.method, request.path) == ("PUT", "/latest/api/token"):
            has_lifetime = "x-aws-ec2-metadata-token-ttl-seconds" in request.headers
            return Reply(body=b"session==") if has_lifetime else Reply(400)
        if request.headers.get("x-aws-ec2-metadata-token") != "session==":
            return Reply(401)
        if request.path == f"{self.ROLES}node":
            return Reply(body=json.dumps({"Code": "Success", **self.new_keys("Token")}).encode())
        return Reply(body=b"node") if request.path == self.ROLES else Reply(404)

    def new_keys(self, token_field="SessionToken"):
        name, expiry = f"ASIA{len(self.keys)}", datetime.now(timezone.utc) + self.key_lifetime
        self.keys[name] = (f"se/cret+{name}", f"to/ken+{name}==", expiry)
        values = [name, *self.keys[name][:2], expiry.isoformat().replace("+00:00", "Z")]
        names = ["AccessKeyId", "SecretAccessKey", token_field, "Expiration"]
        return dict(zip(names, values, strict=True))

    def _assume_role(self, request):
        form = dict(parse_qsl(request.body.decode()))
        if not {"RoleArn", "RoleSessionName"} <= form.keys():
            return aws_error(400, "ValidationError")
        if form["Action"] == "AssumeRole":
            if refusal := self._check_signature(request, "sts"):
                return refusal
        elif (form["Action"], form["WebIdentityToken"]) != (
            "AssumeRoleWithWebIdentity",
            self.identity_token,
        ):
            return aws_error(400, "InvalidIdentityToken", "Incorrect token audience")
        keys = "".join(f"<{k}>{v}</{k}>" for k, v in self.new_keys().items())
        return Reply(body=f"<Result><Credentials>{keys}</Credentials></Result>".encode())

    def _check_signature(self, request, service, region=None):
        pattern = r"Credential=(\w+)/\d+/([\w-]+)/.*SignedHeaders=([^,]+), ?Signature=(\w+)"
        signed = re.search(pattern, request.headers.get("authorization", ""))
        if not signed:
            return aws_error(403, "AccessDenied", "Access Denied")
        if region not in (None, signed[2]):
            return aws_error(400, "AuthorizationHeaderMalformed", Region=region)
        if signed[1] not in self.keys:
            return aws_error(403, "InvalidAccessKeyId", "The key does not exist in our records.")
        secret, token, expiry = self.keys[signed[1]]
        names = signed[3].split(";")
        if (
            signed[4] != signature_v4(request, names, secret, signed[2], service)
            or not {"host", "x-amz-security-token"} <= set(names)
            or request.headers["x-amz-security-token"] != token
        ):
            return aws_error(403, "SignatureDoesNotMatch")
        if expiry < datetime.now(timezone.utc):
            return aws_error(400, "ExpiredToken", "The provided token has expired.")
        return None

    def _s3(self, request, path):
        bucket = path.split("/")[1]
        if bucket != "public" or "authorization" in request.headers:
            region = self.regions.get(bucket, "us-east-1")
            if refusal := self._check_signature(request, "s3", region):
                return refusal
        if path not in self.objects:
            return aws_error(404, "NoSuchKey")
        # If-Match is ignored, as some servers do.
        data = self.objects[path]
        return self.file(request, data, {"ETag": f'"{hashlib.md5(data).hexdigest()}"'})
