"""The Python client's policy for retrying, without a server. tests/client/cluster_test.cc has the
same table for C++."""

import grpc
import loadstone
import pytest
from loadstone import _cluster
from loadstone._cluster import Lookup
from loadstone._job import Job

# The code and reason of each failed attempt, by the letter that the table has for it.
FAILURES = {
    "d": ("UNAVAILABLE", ""),  # Down.
    "c": ("UNAVAILABLE", ""),  # Cut after a message.
    "r": ("INTERNAL", ""),  # Reset.
    "b": ("UNAVAILABLE", "OVERLOADED"),
    "n": ("NOT_FOUND", "MODEL_NOT_FOUND"),
    "v": ("ABORTED", "MODEL_CHANGED"),
    "s": ("UNAVAILABLE", "SOURCE_UNAVAILABLE"),
    "f": ("INTERNAL", "INTERNAL_ERROR"),
}
# Each replica has the outcomes of the attempts that it must get, in order; "k" is a success.
CASES = {
    "wrong address": (["ddd", "ddd"], "no answer", Lookup.SEARCH, {}),
    "told to wait": (["ddddk"], "", Lookup.SEARCH, {"wait_for_server": True}),
    "has answered before": (["cdddk"], "", Lookup.SEARCH, {}),
    "reset stream": (["rk"], "", Lookup.SEARCH, {}),
    "a fault is final": (["f"], "INTERNAL_ERROR", Lookup.SEARCH, {}),
    "the server has retried": (["s"], "SOURCE_UNAVAILABLE", Lookup.SEARCH, {}),
    "nowhere": (["n", "n"], "MODEL_NOT_FOUND", Lookup.SEARCH, {}),
    "mistyped, one down": (["n", "d"], "MODEL_NOT_FOUND", Lookup.SEARCH, {}),
    "the holder is busy": (["n", "bbk"], "", Lookup.SEARCH, {}),
    "the busy one goes down": (["n", "bd"], "MODEL_NOT_FOUND", Lookup.SEARCH, {}),
    "the holder is cut off": (["n", "cddk"], "", Lookup.SEARCH, {}),
    "pinned waits": (["v", "dddk"], "", Lookup.PINNED, {}),
    "pinned, gone everywhere": (["v", "dv"], "MODEL_CHANGED", Lookup.PINNED, {}),
    "no model is named": (["v"], "MODEL_CHANGED", Lookup.NONE, {}),
    "busy to the end": (["n", "b", "d"], "OVERLOADED", Lookup.SEARCH, {"retry_for": 0}),
}


def play(outcome, attempt):
    attempt.answered = outcome in "ck"
    if outcome != "k":
        raise grpc.RpcError(loadstone.LoadstoneError("it failed", *FAILURES[outcome]))


@pytest.fixture(autouse=True)
def played_failures(monkeypatch):
    monkeypatch.setattr(_cluster, "from_grpc", lambda error: error.args[0])
    monkeypatch.setattr(_cluster, "_FIRST_PAUSE", 0.001)


@pytest.mark.parametrize("case", CASES)
def test_retries_exactly_what_may_succeed(case):
    replicas, expected, lookup, options = CASES[case]

    def run(lane):
        with loadstone.connect(
            ["127.0.0.1:1"] * len(replicas), **{"retry_for": 3600, **options}
        ) as client:
            cluster = client._cluster
            left = dict(zip(cluster.endpoints, map(list, replicas), strict=True))
            try:
                cluster.retry(
                    Job(None),
                    lambda attempt: play(left[attempt.endpoint].pop(0), attempt),
                    lane=lane,
                    lookup=lookup,
                )
            except loadstone.LoadstoneError as error:
                return error.reason or error.message[:9], any(left.values())
            return "", any(left.values())

    # Each lane starts at another replica, so this covers every rotation.
    assert {run(lane) for lane in range(len(replicas))} == {(expected, False)}


def test_prefers_replicas_that_have_not_failed():
    with loadstone.connect("127.0.0.1:1,127.0.0.1:2") as client:
        cluster = client._cluster
        dead, tried = cluster.endpoints[0], []

        def work(attempt):
            tried.append(attempt.endpoint)
            play("d" if attempt.endpoint is dead else "k", attempt)

        for lane in (0, 1, 0, 1):
            cluster.retry(Job(None), work, lane=lane)
    assert tried.count(dead) == 1
