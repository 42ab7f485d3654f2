"""Gathers answers that come in several messages."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from loadstone._call import Attempt, parse
from loadstone._cluster import Cluster, Lookup
from loadstone._errors import GraphError, LoadstoneError, bad_answer
from loadstone._job import Job
from loadstone.v1 import model_service_pb2 as api
from loadstone.v1.cache_pb2 import ListCachedModelsResponse
from loadstone.v1.graph_pb2 import GetGraphRequest, GetGraphResponse, Graph

Page = TypeVar(
    "Page",
    api.GetManifestResponse,
    api.GetTreeResponse,
    api.GetConfigResponse,
    api.ListModelsResponse,
    api.ListFilesResponse,
    ListCachedModelsResponse,
)


def _merge_pages(request: Any, whole: Page, fetch_next: Callable[[], Page]) -> Page:
    """Adds the later pages to the first, by changing `request` for each."""
    while whole.next_page_token:
        request.page_token, whole.next_page_token = whole.next_page_token, ""
        if resolved := getattr(whole, "resolved_model", ""):
            request.model = resolved
        whole.MergeFrom(fetch_next())
    return whole


def all_pages(cluster: Cluster, method: str, request: Any, kind: type[Page], job: Job) -> Page:
    def fetch(attempt: Attempt) -> Page:
        return attempt.unary(method, request, kind)

    first = cluster.retry(job, fetch)
    return _merge_pages(request, first, lambda: cluster.retry(job, fetch, lookup=Lookup.PINNED))


def all_pages_in(attempt: Attempt, method: str, request: Any, kind: type[Page]) -> Page:
    """As all_pages(), within one attempt."""

    def fetch() -> Page:
        return attempt.unary(method, request, kind)

    return _merge_pages(request, fetch(), fetch)


def _merge_graph(request: GetGraphRequest, whole: GetGraphResponse, attempt: Attempt) -> None:
    whole.Clear()
    pieces: list[bytes] = []
    with attempt.stream("GetGraph", request) as messages:
        for serialized in messages:
            message = parse(GetGraphResponse, serialized)
            pieces.append(message.fragment.data)
            last = message.fragment.last
            message.ClearField("fragment")
            whole.MergeFrom(message)
            if last:
                whole.MergeFrom(parse(GetGraphResponse, b"".join(pieces)))
                pieces.clear()
    if any(pieces):
        raise bad_answer("it ends early")


def graph(cluster: Cluster, request: GetGraphRequest, job: Job) -> Graph:
    whole = GetGraphResponse()
    try:
        cluster.retry(job, partial(_merge_graph, request, whole))
    except LoadstoneError as cause:
        if cause.reason != "GRAPH_INVALID":
            raise
        error = GraphError(*cause.args)
        error.problems = list(whole.problems) or [cause.message]
        raise error from None
    return whole.graph
