"""The calls in which the server looks at tensors' values."""

from dataclasses import dataclass
from typing import TypeVar

from google.protobuf.message import Message

from loadstone._call import Attempt, parse
from loadstone._cluster import Cluster
from loadstone._job import Job
from loadstone._manifest import dtype_name
from loadstone._view import View
from loadstone.v1 import values_pb2, view_pb2

Report = TypeVar("Report", values_pb2.GetStatsResponse, values_pb2.DiffModelsResponse)


@dataclass(frozen=True)
class TensorStats:
    """Values are taken as doubles, and a complex element counts as two."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    # Of the finite values, and None if there are none. The deviation is the population's.
    min: float | None
    max: float | None
    mean: float | None
    standard_deviation: float | None
    nan_count: int
    infinity_count: int
    zero_count: int
    # Of the tensor's bytes, in hex.
    sha256: str
    # Counts of the finite values, in equal bins from `min` to `max`.
    histogram: tuple[int, ...]

    @property
    def finite(self) -> bool:
        return self.nan_count == self.infinity_count == 0


@dataclass(frozen=True)
class Diff:
    """How two models differ. proto/loadstone/v1/values.proto defines TensorDiff."""

    # Whether every tensor is equal or within the tolerances.
    agree: bool
    equal_count: int
    # Every name whose tensors are not equal.
    tensors: dict[str, values_pb2.TensorDiff]
    # A's view, followed by the steps that turn it into B.
    view: View
    # Tensors of B that `view` does not reproduce.
    unexplained: list[str]
    # Tensors of B whose origin the values do not decide. For another checkpoint `view` may be
    # wrong about them.
    undecided: list[str]


def merge_reports(
    cluster: Cluster, method: str, request: Message, kind: type[Report], job: Job
) -> Report:
    """Merges a stream of reports. One that is cut off starts again."""
    furthest = 0

    def work(attempt: Attempt) -> Report:
        nonlocal furthest
        whole = kind()
        with attempt.stream(method, request) as messages:
            for message in messages:
                whole.MergeFrom(parse(kind, message))
                attempt.progressed |= whole.done_bytes > furthest
                furthest = max(furthest, whole.done_bytes)
                job.total = whole.total_bytes
                job.report(whole.done_bytes)
        return whole

    return cluster.retry(job, work)


def stats_of(message: values_pb2.TensorStats) -> TensorStats:
    any_finite = message.HasField("min")
    return TensorStats(
        name=message.name,
        dtype=dtype_name(message.dtype),
        shape=tuple(message.shape),
        min=message.min if any_finite else None,
        max=message.max if any_finite else None,
        mean=message.mean if any_finite else None,
        standard_deviation=message.standard_deviation if any_finite else None,
        nan_count=message.nan_count,
        infinity_count=message.infinity_count,
        zero_count=message.zero_count,
        sha256=message.sha256,
        histogram=tuple(message.histogram),
    )


def diff_of(report: values_pb2.DiffModelsResponse, view_of_a: view_pb2.View) -> Diff:
    view = view_pb2.View()
    view.CopyFrom(view_of_a)
    view.steps.extend(report.steps)
    return Diff(
        agree=report.agree,
        equal_count=report.equal_count,
        tensors={tensor.name: tensor for tensor in report.tensors},
        view=View.from_message(view),
        unexplained=[
            tensor.name
            for tensor in report.tensors
            if tensor.HasField("b")
            and not tensor.HasField("origin")
            and tensor.kind != values_pb2.TensorDiff.KIND_WITHIN_TOLERANCE
        ],
        undecided=[tensor.name for tensor in report.tensors if tensor.origin.undecided],
    )
