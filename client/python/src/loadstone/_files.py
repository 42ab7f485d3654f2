"""A view as a model folder: listing, reading and exporting its files."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from loadstone._answers import all_pages
from loadstone._cluster import Cluster
from loadstone._download import WrittenFiles, download
from loadstone._errors import LoadstoneError
from loadstone._file_receiver import FileReceiver, FileSink, MemorySink
from loadstone._job import Job
from loadstone._staged_files import STAGING_PREFIX, StagedFiles
from loadstone.v1 import model_service_pb2 as api
from loadstone.v1 import view_pb2


@dataclass(frozen=True)
class FileInfo:
    # Relative, with "/" between folders.
    path: str
    size_bytes: int
    # Changes whenever the bytes do, but is no digest of them.
    etag: str


class Files(Mapping[str, FileInfo]):
    """One version of a model folder: its files by path.

    Pass it in place of a model's name to read exactly that version or fail with MODEL_CHANGED.

    Attributes:
        view: The view, as a message.
        max_shard_bytes: As it was asked for.
        fingerprint: Changes whenever any file does.
        resolved_model: The model's name with any moving part, such as a branch, pinned.
        commit: The revision under which the HTTP port serves this folder.
        bucket_address: "s3://models/ORG/NAME/COMMIT/", or None if that port does not serve it.
        warnings: Likely mistakes in the view.
    """

    def __init__(self, request: api.ListFilesRequest, all_pages: api.ListFilesResponse) -> None:
        self.view = request.view
        self.max_shard_bytes: int = request.max_shard_bytes
        self.fingerprint: str = all_pages.fingerprint
        self.resolved_model: str = all_pages.resolved_model or request.model
        self.commit: str = all_pages.commit
        self.bucket_address: str | None = all_pages.bucket_address or None
        self.warnings: list[str] = list(all_pages.warnings)
        self._by_path = {
            file.path: FileInfo(file.path, file.size_bytes, file.etag) for file in all_pages.files
        }

    def __len__(self) -> int:
        return len(self._by_path)

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_path)

    def __getitem__(self, path: str) -> FileInfo:
        return self._by_path[path]

    def __repr__(self) -> str:
        return f"<Files of {self.resolved_model!r} at {self.commit}: {len(self)} files>"


def list_files(
    cluster: Cluster, model: str, view: view_pb2.View, max_shard_bytes: int, job: Job
) -> Files:
    request = api.ListFilesRequest(model=model, view=view, max_shard_bytes=max_shard_bytes)
    return Files(request, all_pages(cluster, "ListFiles", request, api.ListFilesResponse, job))


def _choose(files: Files, paths: Iterable[str] | None) -> list[FileInfo]:
    """The files that `paths` names, or all if it is None, in the listing's order."""
    if paths is None:
        return list(files.values())
    wanted = {paths} if isinstance(paths, str) else set(paths)
    if not wanted:
        raise ValueError("paths is empty; name some files, or give None for all")
    if absent := wanted - files.keys():
        some = ", ".join(map(repr, list(files)[:8])) + (" and more" if len(files) > 8 else "")
        message = f"{files.resolved_model!r} has no file {min(absent)!r}; it has {some}"
        raise LoadstoneError(message, "NOT_FOUND", "FILE_MISSING")
    return [file for path, file in files.items() if path in wanted]


def _download_listed(
    cluster: Cluster, files: Files, paths: Iterable[str] | None, sink: FileSink, job: Job
) -> None:
    chosen = _choose(files, paths)
    request = api.ExportModelRequest(
        model=files.resolved_model,
        view=files.view,
        format=api.EXPORT_FORMAT_FOLDER,
        fingerprint=files.fingerprint,
        max_shard_bytes=files.max_shard_bytes,
        paths=[] if paths is None else [file.path for file in chosen],
    )
    expected = [(file.path, file.size_bytes) for file in chosen]
    receiver = FileReceiver(sink, cluster.settings.checksum, job, expected)
    download(cluster, "ExportModel", request, api.ExportModelResponse, receiver, job)


def read_file(cluster: Cluster, files: Files, path: str, job: Job) -> bytes:
    sink = MemorySink()
    _download_listed(cluster, files, [path], sink, job)
    return sink.files[path].getvalue()


def _check_empty(folder: Path) -> None:
    """Ignores the staged files that a killed export leaves, and a fresh volume's lost+found."""
    for entry in folder.iterdir() if folder.exists() else ():
        if entry.name != "lost+found" and not entry.name.startswith(STAGING_PREFIX):
            raise FileExistsError(
                f"{str(folder)!r} is not empty (it has {entry.name!r}), and old weights there "
                "could be loaded in place of the new; empty it or choose another folder"
            )


def export_folder(
    cluster: Cluster, files: Files, paths: Iterable[str] | None, folder: Path, job: Job
) -> WrittenFiles:
    _check_empty(folder)
    with StagedFiles(folder) as staged:
        _download_listed(cluster, files, paths, staged, job)
        # Another export may have filled it meanwhile.
        _check_empty(folder)
        return WrittenFiles(staged.commit(), job.total, files.warnings)
