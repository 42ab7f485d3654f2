"""The calls that stream files."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from loadstone._call import Attempt, parse
from loadstone._cluster import Cluster, Lookup
from loadstone._errors import LoadstoneError, bad_answer, codegen_error
from loadstone._file_receiver import FileReceiver
from loadstone._job import Job
from loadstone._staged_files import StagedFiles, check_replaceable
from loadstone.v1.codegen_pb2 import GenerateCodeRequest, GenerateCodeResponse
from loadstone.v1.model_service_pb2 import (
    EXPORT_FORMAT_ONNX,
    ExportModelRequest,
    ExportModelResponse,
)

Response = TypeVar("Response", ExportModelResponse, GenerateCodeResponse)


@dataclass(frozen=True)
class WrittenFiles:
    paths: list[Path]
    size_bytes: int
    warnings: list[str]


def download(
    cluster: Cluster,
    method: str,
    request: ExportModelRequest | GenerateCodeRequest,
    kind: type[Response],
    receiver: FileReceiver,
    job: Job,
    inspect: Callable[[Response, bool], None] = lambda *_: None,
) -> list[str]:
    """Gives `receiver` the streamed files, resuming after a cut, and returns the warnings.

    `inspect` sees each response beforehand, and whether it is an attempt's first.
    """
    request.checksums = cluster.settings.checksum is not None
    request.max_message_bytes = cluster.settings.max_message_bytes
    pinned = bool(request.fingerprint)
    warnings: list[str] = []

    def work(attempt: Attempt) -> None:
        if receiver.started:
            request.resume_from.CopyFrom(receiver.position)
        with attempt.stream(method, request) as messages:
            for index, message in enumerate(messages):
                response = parse(kind, message)
                inspect(response, index == 0)
                if index == 0:
                    if (pinned or receiver.started) and response.fingerprint != request.fingerprint:
                        raise bad_answer("it is of another version of the model")
                    request.model = response.resolved_model or request.model
                    request.fingerprint = response.fingerprint
                    warnings[:] = response.warnings
                for chunk in response.chunks:
                    before = (receiver.position.path, receiver.position.offset)
                    receiver.accept(chunk)
                    attempt.progressed |= before != (chunk.path, receiver.position.offset)

    cluster.retry(job, work, lookup=Lookup.PINNED if pinned else Lookup.SEARCH)
    receiver.check_complete()
    return warnings


def _download_into(
    cluster: Cluster,
    method: str,
    request: ExportModelRequest | GenerateCodeRequest,
    kind: type[Response],
    inspect: Callable[[Response, bool], None],
    folder: Path,
    job: Job,
) -> WrittenFiles:
    with StagedFiles(folder) as staged:
        receiver = FileReceiver(staged, cluster.settings.checksum, job)
        warnings = download(cluster, method, request, kind, receiver, job, inspect)
        return WrittenFiles(staged.commit(), job.total, warnings)


def export(cluster: Cluster, request: ExportModelRequest, path: Path, job: Job) -> WrittenFiles:
    check_replaceable(path)
    if path.is_symlink() and path.exists():
        path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {str(path.parent)!r}; create it first")
    request.file_name = path.name
    allowed = [path.name, *([f"{path.name}.data"] if request.format == EXPORT_FORMAT_ONNX else [])]

    def inspect(response: ExportModelResponse, _: bool) -> None:
        for chunk in response.chunks:
            if chunk.path not in allowed:
                raise bad_answer(f"it has a file {chunk.path!r} that was not asked for")

    return _download_into(
        cluster, "ExportModel", request, ExportModelResponse, inspect, path.parent, job
    )


def generate_code(
    cluster: Cluster, request: GenerateCodeRequest, folder: Path, overwrite: bool, job: Job
) -> WrittenFiles:
    if folder.exists() and any(folder.iterdir()) and not overwrite:
        raise FileExistsError(f"{str(folder)!r} is not empty; choose another, or overwrite=True")
    refused = GenerateCodeResponse()

    def inspect(response: GenerateCodeResponse, first: bool) -> None:
        if first:
            refused.Clear()
        refused.refusals.extend(response.refusals)

    try:
        return _download_into(
            cluster, "GenerateCode", request, GenerateCodeResponse, inspect, folder, job
        )
    except LoadstoneError as error:
        if error.reason != "CODEGEN_UNSUPPORTED":
            raise
        raise codegen_error(error, refused) from None
