"""The client, and how to make one."""

import importlib
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, overload

from numpy.typing import NDArray

from loadstone import (
    _answers,
    _config,
    _disk_caches,
    _download,
    _files,
    _pretrained,
    _upload,
    _values,
)
from loadstone._cluster import Cluster
from loadstone._credentials import PathLike, Tls, Token
from loadstone._download import WrittenFiles
from loadstone._endpoint import Settings
from loadstone._errors import LoadstoneWarning
from loadstone._files import Files
from loadstone._into import load_into
from loadstone._job import Job, Progress
from loadstone._load import Loader
from loadstone._manifest import Manifest, make_manifest
from loadstone._tensors import Framework, Route, T, Tensors, api_dtype
from loadstone._values import Diff, TensorStats
from loadstone._view import View, graph_options
from loadstone.v1 import (
    cache_pb2,
    codegen_pb2,
    graph_pb2,
    published_pb2,
    tree_pb2,
    values_pb2,
    view_pb2,
)
from loadstone.v1 import model_service_pb2 as api

AnyView = View | view_pb2.View | None

_FORMAT_BY_SUFFIX = {".safetensors": "safetensors", ".bpk": "burnpack", ".onnx": "onnx"}


def connect(
    address: str | Sequence[str] | None = None,
    *,
    tls: bool = False,
    tls_ca_file: PathLike | None = None,
    tls_cert_file: PathLike | None = None,
    tls_key_file: PathLike | None = None,
    tls_server_name: str | None = None,
    token: str | None = None,
    token_file: PathLike | None = None,
    connections: int | None = None,
    max_message_bytes: int = 0,
    checksums: bool = False,
    retry_for: float = 30,
    wait_for_server: bool = False,
    resolve_every: float = 60,
    http_port: int | None = None,
) -> "Client":
    """Makes a client. No connection is made before its first call.

    Args:
        address: HOST:PORT or unix:PATH; for replicas, a list or commas between them. A host name
            stands for all its addresses. By default $LOADSTONE_SERVER, or else 127.0.0.1:50051.
            With that default and no tls argument, $LOADSTONE_TLS_CA, $LOADSTONE_CLIENT_CERT and
            $LOADSTONE_CLIENT_KEY give the three files below.
        tls: Uses TLS, trusting gRPC's default authorities. Any other tls_ argument implies it.
        tls_ca_file: The authorities to trust instead, as PEM.
        tls_cert_file: This client's certificate, for mutual TLS.
        tls_key_file: Its key.
        tls_server_name: The name to expect in the server's certificate, if not the host's.
        token: A bearer token, or "" for none. If neither it nor `token_file` is given, they are
            $LOADSTONE_TOKEN_FILE or else $LOADSTONE_TOKEN.
        token_file: A file that holds one. It is read for each call, so it may rotate.
        connections: Streams that one read runs at once. By default 4, or one for each address.
        max_message_bytes: The most that one streamed message holds. 0 leaves it to the server.
        checksums: Checks each streamed chunk against a CRC-32C. Needs loadstone[checksums].
        retry_for: Seconds for which a call keeps retrying while it makes no progress.
        wait_for_server: Retries even before any server has answered. Without it a wrong address
            fails at once.
        resolve_every: Seconds after which a host name is resolved again, to find new replicas.
        http_port: The servers' HTTP port as this client reaches it, over which tensors come faster.
            By default each server is asked for it. 0 keeps to gRPC.
    """
    if not 0 <= (http_port or 0) <= 65535:
        raise ValueError(f"http_port is {http_port}; it must be from 0 to 65535")
    files = (tls_ca_file, tls_cert_file, tls_key_file)
    if address is None:
        address = _variable("SERVER") or "127.0.0.1:50051"
        if not (tls or tls_server_name or any(files)):
            files = (_variable("TLS_CA"), _variable("CLIENT_CERT"), _variable("CLIENT_KEY"))
    if token is None and token_file is None:
        token_file = _variable("TOKEN_FILE")
        token = None if token_file else _variable("TOKEN")
    settings = Settings(
        tls=Tls(*files) if tls or tls_server_name or any(files) else None,
        tls_server_name=tls_server_name,
        token=Token(token, token_file),
        connections=connections,
        max_message_bytes=max_message_bytes,
        checksum=importlib.import_module("google_crc32c").value if checksums else None,
        retry_for=retry_for,
        wait_for_server=wait_for_server,
        resolve_every=resolve_every,
        http_port=http_port,
    )
    return Client(Cluster(address.split(",") if isinstance(address, str) else address, settings))


def _variable(name: str) -> str | None:
    return os.environ.get(f"LOADSTONE_{name}") or None


def _message(view: AnyView) -> view_pb2.View:
    if view is None:
        return view_pb2.View()
    return (view if isinstance(view, View) else View.from_message(view)).to_message()


def _warn(messages: Iterable[str], depth: int = 1) -> None:
    """Warns at the user's line, which is `depth` calls above the one that calls this."""
    for message in messages:
        warnings.warn(message, LoadstoneWarning, stacklevel=2 + depth)


class Client:
    """Calls a Loadstone server, or replicas that serve the same models; connect() makes one.

    Thread-safe. Every call carries on after a dropped connection, from another replica if need be,
    and raises LoadstoneError if it fails. `timeout` is in seconds, for a whole call. `progress` is
    True for a bar, or a function of the bytes done and the total.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def close(self) -> None:
        """Closes the connections. Loaded tensors stay valid."""
        self._cluster.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def manifest(
        self, model: PathLike, view: AnyView = None, *, timeout: float | None = None
    ) -> Manifest:
        """Lists a view's tensors without reading their data."""
        return self._manifest(model, view, Job(timeout))

    @overload
    def load(
        self,
        model: PathLike | Manifest,
        view: AnyView = None,
        *,
        names: Iterable[str] | None = None,
        framework: Literal["numpy"] = "numpy",
        route: Route | None = None,
        progress: Progress = False,
        timeout: float | None = None,
    ) -> Tensors[NDArray[Any]]: ...

    @overload
    def load(
        self,
        model: PathLike | Manifest,
        view: AnyView = None,
        *,
        names: Iterable[str] | None = None,
        framework: Framework,
        route: Route | None = None,
        progress: Progress = False,
        timeout: float | None = None,
    ) -> Tensors[Any]: ...

    @overload
    def load(
        self,
        model: PathLike | Manifest,
        view: AnyView = None,
        *,
        into: Mapping[str, T],
        progress: Progress = False,
        timeout: float | None = None,
    ) -> Tensors[T]: ...

    def load(
        self,
        model: PathLike | Manifest,
        view: AnyView = None,
        *,
        names: Iterable[str] | None = None,
        into: Mapping[str, Any] | None = None,
        framework: Framework = "numpy",
        route: Route | None = None,
        progress: Progress = False,
        timeout: float | None = None,
    ) -> Tensors[Any]:
        """Gives a view's tensors, or those in `names`, as NumPy arrays or torch tensors.

        They are writable, and writes stay in this process. Tied weights are fetched once and share
        their memory. Unless `route` says otherwise, a whole view comes through shared memory where
        the server offers it, and else by the stream.

        With `into`, such as a module's state_dict(), those arrays or tensors are filled and
        returned, on whatever device they lie. A name that the view lacks, or a wrong shape or type,
        is an error before any of them is written to.
        """
        with Job(timeout, progress, "Loading") as job:
            if into is None:
                return self._loader(model, view, names, framework, job).load(route)
            if names is not None or route not in (None, "stream"):
                raise ValueError("into chooses the tensors and their memory; omit names and route")
            manifest = self._manifest(model, view, job)
            _warn(manifest.warnings)
            return load_into(self._cluster, manifest, into, job)

    def iter_tensors(
        self,
        model: PathLike | Manifest,
        view: AnyView = None,
        *,
        names: Iterable[str] | None = None,
        framework: Framework = "numpy",
        buffer_bytes: int = 128 << 20,
        progress: Progress = False,
        timeout: float | None = None,
    ) -> Iterator[tuple[str, Any]]:
        """Yields names and tensors, fetching `buffer_bytes` or one larger tensor at a time.

        All come from one version of the model. No stream stays open between batches, so the caller
        may take as long as it likes.
        """
        with Job(timeout, progress, "Loading") as job:
            yield from self._loader(model, view, names, framework, job).iterate(buffer_bytes)

    def upload(
        self,
        path: PathLike,
        *,
        entry: str | None = None,
        hash_first: bool = False,
        progress: Progress = False,
        timeout: float | None = None,
    ) -> str:
        """Stores a file, or a folder without hidden files but .metadata; returns its new name.

        An upload that was cut off resumes, even in a later process. `entry` is the file in a folder
        to open. `hash_first` is slower for a new file, but skips one that the server already has.
        """
        with Job(timeout, progress, "Uploading") as job:
            return _upload.upload(self._cluster, Path(path), entry, hash_first, job)

    def export(
        self,
        model: PathLike,
        path: PathLike,
        view: AnyView = None,
        *,
        format: Literal["safetensors", "burnpack", "onnx"] | None = None,
        progress: Progress = False,
        timeout: float | None = None,
    ) -> WrittenFiles:
        """Writes a view as a model file. `path` is replaced only once all is on disk."""
        chosen = format or _FORMAT_BY_SUFFIX.get(Path(path).suffix.lower())
        if chosen is None or chosen not in _FORMAT_BY_SUFFIX.values():
            raise ValueError(
                f"end {os.fspath(path)!r} in {', '.join(_FORMAT_BY_SUFFIX)}, "
                f"or give a format: {', '.join(_FORMAT_BY_SUFFIX.values())}; "
                "export_folder() writes a folder"
            )
        request = api.ExportModelRequest(
            model=os.fspath(model), view=_message(view), format=f"EXPORT_FORMAT_{chosen.upper()}"
        )
        with Job(timeout, progress, "Exporting") as job:
            written = _download.export(self._cluster, request, Path(path), job)
        _warn(written.warnings)
        return written

    def files(
        self,
        model: PathLike,
        view: AnyView = None,
        *,
        max_shard_bytes: int = 0,
        timeout: float | None = None,
    ) -> Files:
        """Lists a view as a model folder: its side files, and its weights as safetensors.

        A `max_shard_bytes` of 0 leaves the size of the shards to the server.
        """
        return self._files(model, view, max_shard_bytes, Job(timeout))

    def read_file(
        self,
        model: PathLike | Files,
        path: str,
        view: AnyView = None,
        *,
        progress: Progress = False,
        timeout: float | None = None,
    ) -> bytes:
        """Gives one file of a model folder, such as "config.json"."""
        with Job(timeout, progress, "Reading") as job:
            return _files.read_file(self._cluster, self._files(model, view, 0, job), path, job)

    def export_folder(
        self,
        model: PathLike | Files,
        folder: PathLike,
        view: AnyView = None,
        *,
        max_shard_bytes: int = 0,
        paths: Iterable[str] | None = None,
        progress: Progress = False,
        timeout: float | None = None,
    ) -> WrittenFiles:
        """Writes a model folder's files, or those in `paths`: all of them or none.

        Raises FileExistsError unless `folder` is absent or empty.
        """
        with Job(timeout, progress, "Exporting") as job:
            files = self._files(model, view, max_shard_bytes, job)
            written = _files.export_folder(self._cluster, files, paths, Path(folder), job)
        _warn(written.warnings)
        return written

    def from_pretrained(
        self,
        kind: Any,
        model: PathLike,
        view: AnyView = None,
        *,
        allow_missing: bool = False,
        route: Route | None = None,
        progress: Progress = False,
        timeout: float | None = None,
        **options: Any,
    ) -> Any:
        """Gives what `kind`.from_pretrained() would, and writes no weights to disk.

        Args:
            kind: A class of transformers: of a model, such as AutoModelForCausalLM, or of a
                tokenizer, a processor or a config.
            model: The model, with its config.json beside it.
            view: Applies to the weights. A cast also sets the model's type.
            allow_missing: Lets transformers initialise the weights that the model lacks, such as
                those of a new head. Otherwise they raise MODEL_DOES_NOT_FIT.
            route: As for load().
            progress: Of the weights.
            timeout: For fetching.
            **options: For from_pretrained(), such as `dtype`, `device_map` or a config's fields.
        """
        is_model = _pretrained.has_weights(kind)
        with Job(timeout, progress, "Loading") as job:
            source = _pretrained.Source(self._cluster, os.fspath(model), _message(view), job)
            if not is_model:
                return _pretrained.make_from_side_files(kind, source, options)
            made, view_warnings = _pretrained.make_model(
                kind, source, route, allow_missing, options
            )
        _warn(view_warnings)
        return made

    def generate_code(
        self,
        model: PathLike,
        folder: PathLike,
        *,
        target: Literal["burn-0.21", "burn-0.22"] = "burn-0.21",
        crate_name: str = "",
        precision: object = None,
        custom_operators: bool = False,
        dimensions: Mapping[str, int] | None = None,
        disabled_passes: Iterable[str] = (),
        free_zero_dimensions: bool = False,
        enabled_passes: Iterable[str] = (),
        overwrite: bool = False,
        progress: Progress = False,
        timeout: float | None = None,
    ) -> WrittenFiles:
        """Writes a Rust crate for `target` into `folder`, or raises CodegenError and writes none.

        `precision` is the type that floating-point weights are stored as, such as "f16". With
        `custom_operators`, a node that would be refused calls a function that you write.
        """
        targets = {
            "burn-0.22": codegen_pb2.CODE_TARGET_BURN_0_22,
            "burn-0.21": codegen_pb2.CODE_TARGET_BURN_0_21,
        }
        if target not in targets:
            raise ValueError(f"the target {target!r} is not one of {', '.join(targets)}")
        request = codegen_pb2.GenerateCodeRequest(
            model=os.fspath(model),
            graph=graph_options(dimensions, disabled_passes, free_zero_dimensions, enabled_passes),
            target=targets[target],
            crate_name=crate_name,
            precision=None if precision is None else api_dtype(precision),
            custom_operators=custom_operators,
        )
        with Job(timeout, progress, "Generating") as job:
            written = _download.generate_code(self._cluster, request, Path(folder), overwrite, job)
        _warn(written.warnings)
        return written

    def graph(
        self,
        model: PathLike,
        *,
        dimensions: Mapping[str, int] | None = None,
        disabled_passes: Iterable[str] = (),
        free_zero_dimensions: bool = False,
        enabled_passes: Iterable[str] = (),
        timeout: float | None = None,
    ) -> graph_pb2.Graph:
        """Gives an ONNX model's normalised graph. View().graph(...) gives the weights it names."""
        request = graph_pb2.GetGraphRequest(
            model=os.fspath(model),
            options=graph_options(
                dimensions, disabled_passes, free_zero_dimensions, enabled_passes
            ),
        )
        return _answers.graph(self._cluster, request, Job(timeout))

    def stats(
        self,
        model: PathLike,
        view: AnyView = None,
        *,
        histogram_bins: int = 0,
        progress: Progress = False,
        timeout: float | None = None,
    ) -> dict[str, TensorStats]:
        """Gives each tensor's statistics. The server computes them, so no weights are sent."""
        request = values_pb2.GetStatsRequest(
            model=os.fspath(model), view=_message(view), histogram_bins=histogram_bins
        )
        with Job(timeout, progress, "Reading") as job:
            report = _values.merge_reports(
                self._cluster, "GetStats", request, values_pb2.GetStatsResponse, job
            )
        _warn(report.warnings)
        return {tensor.name: _values.stats_of(tensor) for tensor in report.tensors}

    def diff(
        self,
        a: PathLike,
        b: PathLike,
        *,
        view_a: AnyView = None,
        view_b: AnyView = None,
        atol: float = 0,
        rtol: float = 0,
        ignore_dtypes: bool = False,
        progress: Progress = False,
        timeout: float | None = None,
    ) -> Diff:
        """Compares two models on the server, and finds the view that turns `a` into `b`.

        Two values agree if abs(a - b) <= atol + rtol * abs(b). With `ignore_dtypes`, tensors of
        different types can agree.
        """
        request = values_pb2.DiffModelsRequest(
            a={"model": os.fspath(a), "view": _message(view_a)},
            b={"model": os.fspath(b), "view": _message(view_b)},
            absolute_tolerance=atol,
            relative_tolerance=rtol,
            ignore_dtypes=ignore_dtypes,
        )
        with Job(timeout, progress, "Comparing") as job:
            report = _values.merge_reports(
                self._cluster, "DiffModels", request, values_pb2.DiffModelsResponse, job
            )
        _warn(report.warnings)
        return _values.diff_of(report, request.a.view)

    def tree(
        self, model: PathLike, view: AnyView = None, *, timeout: float | None = None
    ) -> list[tree_pb2.TreeNode]:
        """Gives a view's dotted names as nested maps and lists: nodes, depth first."""
        request = api.GetTreeRequest(model=os.fspath(model), view=_message(view))
        response = _answers.all_pages(
            self._cluster, "GetTree", request, api.GetTreeResponse, Job(timeout)
        )
        return list(response.nodes)

    def config(
        self, model: PathLike, top_level_key: str = "", *, timeout: float | None = None
    ) -> Any:
        """Gives a checkpoint's values other than tensors, as nested dicts and lists."""
        request = api.GetConfigRequest(model=os.fspath(model), top_level_key=top_level_key)
        response = _answers.all_pages(
            self._cluster, "GetConfig", request, api.GetConfigResponse, Job(timeout)
        )
        return _config.nest(response.entries)

    def models(
        self, prefix: str = "", *, timeout: float | None = None
    ) -> list[api.ListModelsResponse.Entry]:
        """Lists uploads, bundles, published names and the model files under the served roots."""
        request = api.ListModelsRequest(prefix=prefix)
        response = _answers.all_pages(
            self._cluster, "ListModels", request, api.ListModelsResponse, Job(timeout)
        )
        return list(response.models)

    def unfinished_uploads(
        self, *, timeout: float | None = None
    ) -> list[api.ListModelsResponse.Entry]:
        """Lists the uploads that one replica holds for resuming. delete() takes their names."""
        request = api.ListModelsRequest(prefix="unfinished:")
        response = _answers.all_pages(
            self._cluster, "ListModels", request, api.ListModelsResponse, Job(timeout)
        )
        return list(response.unfinished_uploads)

    def delete(self, model: str, *, with_files: bool = False, timeout: float | None = None) -> None:
        """Deletes an upload or a bundle. Only `with_files` frees an uploaded folder's space."""
        request = api.DeleteModelRequest(model=model, with_files=with_files)
        self._cluster.retry(
            Job(timeout),
            lambda attempt: attempt.unary("DeleteModel", request, api.DeleteModelResponse),
        )

    def publish(
        self, name: str, model: PathLike, view: AnyView = None, *, timeout: float | None = None
    ) -> published_pb2.PublishedModel:
        """Makes `name`, which is ORG/NAME, stand for a view of a model on every replica.

        It replaces whatever the name stood for. Readers of the name see the view's result alone.
        """
        request = published_pb2.PublishModelRequest(
            name=name, model=os.fspath(model), view=_message(view)
        )
        kind = published_pb2.PublishModelResponse
        response = self._cluster.retry(
            Job(timeout), lambda attempt: attempt.unary("PublishModel", request, kind)
        )
        _warn(response.warnings)
        return response.published

    def published(self, name: str, *, timeout: float | None = None) -> published_pb2.PublishedModel:
        """Says what a published name stands for, as far as the token may know."""
        request = published_pb2.GetPublishedModelRequest(name=name)
        kind = published_pb2.GetPublishedModelResponse
        response = self._cluster.retry(
            Job(timeout), lambda attempt: attempt.unary("GetPublishedModel", request, kind)
        )
        _warn(response.warnings)
        return response.published

    def published_names(self, prefix: str = "", *, timeout: float | None = None) -> list[str]:
        """Lists the published names."""
        request = api.ListModelsRequest(prefix=prefix, published_only=True)
        response = _answers.all_pages(
            self._cluster, "ListModels", request, api.ListModelsResponse, Job(timeout)
        )
        return [entry.model for entry in response.models]

    def unpublish(self, name: str, *, timeout: float | None = None) -> None:
        """Removes a published name."""
        request = published_pb2.UnpublishModelRequest(name=name)
        kind = published_pb2.UnpublishModelResponse
        self._cluster.retry(
            Job(timeout), lambda attempt: attempt.unary("UnpublishModel", request, kind)
        )

    def prefetch(
        self,
        model: PathLike,
        view: AnyView = None,
        *,
        progress: Progress = False,
        timeout: float | None = None,
    ) -> str:
        """Warms the disk cache of one server at each address that has the model.

        Returns the model's name with any moving part, such as a branch, pinned.
        """
        request = api.PrefetchModelRequest(model=os.fspath(model), view=_message(view))
        with Job(timeout, progress, "Fetching") as job:
            kind = api.PrefetchModelResponse
            _disk_caches.fetch_at_each(self._cluster, "PrefetchModel", request, kind, job)
        return request.model

    def cached_models(
        self, prefix: str = "", *, timeout: float | None = None
    ) -> dict[str, cache_pb2.ListCachedModelsResponse]:
        """Lists the disk cache of one server at each address, by address.

        This and the next three need a read-write token that is not limited to some models.
        """
        return _disk_caches.list_caches(self._cluster, prefix, Job(timeout))

    def evict(self, model: str, version: str = "", *, timeout: float | None = None) -> int:
        """Drops one version of a model, or all, from those caches. Returns the bytes freed."""
        request = cache_pb2.EvictCachedModelRequest(model=model, version=version)
        kind = cache_pb2.EvictCachedModelResponse
        responses = _disk_caches.at_each_with_model(
            self._cluster,
            Job(timeout),
            lambda attempt: attempt.unary("EvictCachedModel", request, kind),
        )
        return sum(response.freed_bytes for response in responses)

    def pin(
        self,
        model: str,
        view: AnyView = None,
        *,
        progress: Progress = False,
        timeout: float | None = None,
    ) -> list[cache_pb2.CachedModel]:
        """Fetches a remote model's files into those caches, which keep them until unpin()."""
        request = cache_pb2.PinModelRequest(model=model, view=_message(view))
        kind = cache_pb2.PinModelResponse
        with Job(timeout, progress, "Fetching") as job:
            report = _disk_caches.fetch_at_each(self._cluster, "PinModel", request, kind, job)
        return list(report.models)

    def unpin(self, model: str, version: str = "", *, timeout: float | None = None) -> None:
        """Lets one version of a pinned model, or all, be evicted again."""
        request = cache_pb2.UnpinModelRequest(model=model, version=version)
        kind = cache_pb2.UnpinModelResponse
        _disk_caches.at_each_with_model(
            self._cluster, Job(timeout), lambda attempt: attempt.unary("UnpinModel", request, kind)
        )

    def _files(
        self, model: PathLike | Files, view: AnyView, max_shard_bytes: int, job: Job
    ) -> Files:
        if not isinstance(model, Files):
            name = os.fspath(model)
            return _files.list_files(self._cluster, name, _message(view), max_shard_bytes, job)
        if view is not None or max_shard_bytes:
            raise ValueError("a listing already has its view and its shards")
        return model

    def _loader(
        self,
        model: PathLike | Manifest,
        view: AnyView,
        names: Iterable[str] | None,
        framework: Framework,
        job: Job,
    ) -> Loader:
        manifest = self._manifest(model, view, job)
        _warn(manifest.warnings, depth=2)
        return Loader(self._cluster, manifest, names, framework, job)

    def _manifest(self, model: PathLike | Manifest, view: AnyView, job: Job) -> Manifest:
        if isinstance(model, Manifest):
            if view is not None:
                raise ValueError("a manifest already has its view")
            return model
        request = api.GetManifestRequest(model=os.fspath(model), view=_message(view))
        response = _answers.all_pages(
            self._cluster, "GetManifest", request, api.GetManifestResponse, job
        )
        return make_manifest(request, response)
