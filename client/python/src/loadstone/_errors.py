"""Exceptions, and their making from gRPC's."""

from collections.abc import Sequence
from typing import Any

import grpc

from loadstone import _wire
from loadstone.v1.codegen_pb2 import GenerateCodeResponse


class LoadstoneError(Exception):
    """A call failed.

    Attributes:
        message: The subject, the cause and the remedy.
        code: The name of the gRPC status code, such as "NOT_FOUND".
        reason: A stable name to branch on, such as "MODEL_NOT_FOUND". Empty if the failure has
            none, as when no server could be reached.
    """

    def __init__(self, message: str, code: str, reason: str = "") -> None:
        super().__init__(message, code, reason)
        self.message = message
        self.code = code
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.message} [{self.reason or self.code}]"


class GraphError(LoadstoneError):
    """An ONNX graph is invalid. `problems` has its faults, of which `message` gives only a few."""

    problems: Sequence[str] = ()


class CodegenError(LoadstoneError):
    """No code was generated, because of the nodes in `refusals`."""

    refusals: Sequence[GenerateCodeResponse.Refusal] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        # Nested message classes cannot be pickled by name.
        whole = GenerateCodeResponse(refusals=self.refusals)
        return codegen_error, (LoadstoneError(*self.args), whole)


class LoadstoneWarning(UserWarning):
    """A likely mistake, such as a pattern that matched nothing."""


def codegen_error(cause: LoadstoneError, response: GenerateCodeResponse) -> CodegenError:
    error = CodegenError(*cause.args)
    error.refusals = list(response.refusals)
    return error


def bad_answer(what: str) -> LoadstoneError:
    return LoadstoneError(
        f"the server's answer is damaged: {what}; check the network and any proxy on the way",
        "DATA_LOSS",
        "DATA_CORRUPTED",
    )


def _reason_in(rpc_status: bytes) -> str:
    # Going by field number spares us google.rpc's classes, which belong to another package.
    status_details, any_type_url, any_value, info_reason, info_domain = 3, 1, 2, 1, 2

    def members(message: bytes) -> list[tuple[int, bytes]]:
        found = _wire.fields(memoryview(message))
        return [(number, bytes(value)) for number, value in found if not isinstance(value, int)]

    for number, value in members(rpc_status):
        detail = dict(members(value)) if number == status_details else {}
        if detail.get(any_type_url, b"").endswith(b"/google.rpc.ErrorInfo"):
            info = dict(members(detail.get(any_value, b"")))
            if info.get(info_domain) == b"loadstone":
                return info.get(info_reason, b"").decode()
    return ""


def from_rpc_status(serialized: bytes) -> LoadstoneError | None:
    """The error in a serialized google.rpc.Status, if it is one and has a reason."""
    status_code, status_message = 1, 2
    try:
        reason, fields = _reason_in(serialized), dict(_wire.fields(memoryview(serialized)))
    except ValueError:
        return None
    message = fields.get(status_message)
    if not reason or not isinstance(message, memoryview):
        return None
    codes = (code.name for code in grpc.StatusCode if code.value[0] == fields.get(status_code))
    return LoadstoneError(str(message, "utf-8", "replace"), next(codes, "UNKNOWN"), reason)


def from_grpc(error: grpc.RpcError) -> LoadstoneError:
    trailers: Any = error.trailing_metadata() or ()
    try:
        reason = _reason_in(dict(trailers).get("grpc-status-details-bin", b""))
    except ValueError:
        reason = ""
    message = error.details() or "the call failed"
    if not reason and error.code() == grpc.StatusCode.UNIMPLEMENTED:
        message = (
            "the server lacks this call; check that it is Loadstone, "
            "and upgrade it if it is older than this client"
        )
    return LoadstoneError(message, error.code().name, reason)
