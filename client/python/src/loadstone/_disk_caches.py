"""The calls on the disk cache. Each replica has its own, so they go to every address."""

from collections.abc import Callable
from typing import TypeVar

from loadstone._answers import all_pages_in
from loadstone._call import Attempt, parse
from loadstone._cluster import Cluster
from loadstone._endpoint import Endpoint
from loadstone._errors import LoadstoneError
from loadstone._job import Job
from loadstone.v1 import cache_pb2
from loadstone.v1.model_service_pb2 import PrefetchModelRequest, PrefetchModelResponse

T = TypeVar("T")
Report = TypeVar("Report", PrefetchModelResponse, cache_pb2.PinModelResponse)


def at_each_with_model(cluster: Cluster, job: Job, work: Callable[[Attempt], T]) -> list[T]:
    """Runs `work` at each endpoint that has the model, and fails if none has."""

    def search(attempt: Attempt) -> tuple[Endpoint, T]:
        return attempt.endpoint, work(attempt)

    # A search comes first, so that a mistyped name fails as in any other call.
    first, result = cluster.retry(job, search, sticky=True)
    results = [result]
    for endpoint in cluster.endpoints:
        if endpoint is first:
            continue
        try:
            results.append(cluster.retry(job, work, sticky=True, only=endpoint))
        except LoadstoneError as error:
            # Reads will skip a replica that lacks the model too.
            if error.reason != "MODEL_NOT_FOUND":
                raise
    return results


def fetch_at_each(
    cluster: Cluster,
    method: str,
    request: PrefetchModelRequest | cache_pb2.PinModelRequest,
    kind: type[Report],
    job: Job,
) -> Report:
    """Returns the last report. `request` comes to name the version that a report names."""
    # The bytes that each endpoint has reported.
    furthest = dict.fromkeys(cluster.endpoints, 0)

    def work(attempt: Attempt) -> Report:
        endpoint, report = attempt.endpoint, kind()
        with attempt.stream(method, request) as messages:
            for message in messages:
                report = parse(kind, message)
                request.model = getattr(report, "resolved_model", "") or request.model
                attempt.progressed |= report.done_bytes > furthest[endpoint]
                furthest[endpoint] = max(furthest[endpoint], report.done_bytes)
                job.total = report.total_bytes * len(furthest)
                job.report(sum(furthest.values()))
        return report

    return at_each_with_model(cluster, job, work)[-1]


def list_caches(
    cluster: Cluster, prefix: str, job: Job
) -> dict[str, cache_pb2.ListCachedModelsResponse]:
    def work(attempt: Attempt) -> cache_pb2.ListCachedModelsResponse:
        request = cache_pb2.ListCachedModelsRequest(prefix=prefix)
        kind = cache_pb2.ListCachedModelsResponse
        return all_pages_in(attempt, "ListCachedModels", request, kind)

    return {
        endpoint.address: cluster.retry(job, work, sticky=True, only=endpoint)
        for endpoint in sorted(cluster.endpoints, key=lambda endpoint: endpoint.address)
    }
