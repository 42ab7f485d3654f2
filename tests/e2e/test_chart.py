"""The Helm chart, and the server started with the chart's own arguments."""

import json
import re
import shutil
import subprocess

import grpc
import numpy as np
import pytest
import yaml
from certificates import issue, use_tls
from harness import PROJECT, free_address, health
from safetensors.numpy import save_file


def render(*options):
    command = ["helm", "template", "models", "deploy/helm/loadstone", *options]
    return subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)


def objects(values):
    done = render("--values", f"tests/deploy/{values}.yaml")
    assert done.returncode == 0, done.stderr
    return {item["kind"]: item for item in yaml.safe_load_all(done.stdout)}


@pytest.mark.helm
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("replicas=1", "allowUnauthenticated"),
        ("allowUnauthenticated=true,replicas=2", "local store"),
        ("allowUnauthenticated=true,autoscaling.enabled=true", "local store"),
        ("allowUnauthenticated=true,replicas=2,store.url=/data", "s3://"),
        ("tls.mutual=true", "tls.secretName"),
    ],
)
def test_unsafe_values_are_refused(settings, words):
    done = render("--set", settings)
    assert done.returncode != 0
    assert words in done.stderr


@pytest.mark.helm
def test_the_strategy_suits_the_store():
    local, replicated = objects("local"), objects("replicated")
    assert local["Deployment"]["spec"]["strategy"]["type"] == "Recreate"
    assert replicated["Deployment"]["spec"]["strategy"]["type"] == "RollingUpdate"
    assert local.keys() - replicated.keys() == {"PersistentVolumeClaim"}
    assert replicated.keys() - local.keys() == {"HorizontalPodAutoscaler", "ServiceMonitor"}


@pytest.mark.helm
def test_the_pod_leaves_models_alone_and_asks_for_its_disk():
    pod = objects("local")["Deployment"]["spec"]["template"]["spec"]
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    claim = volumes["models-shared"]["persistentVolumeClaim"]
    assert claim == {"claimName": "models", "readOnly": True}
    (container,) = pod["containers"]
    assert container["resources"]["requests"] == {
        "cpu": "1",
        "memory": "1Gi",
        "ephemeral-storage": "1Gi",
    }
    (remote,) = objects("replicated")["Deployment"]["spec"]["template"]["spec"]["containers"]
    disk = remote["resources"]["requests"]["ephemeral-storage"]
    assert disk == volumes["cache"]["emptyDir"]["sizeLimit"]
    assert volumes["authorities"]["configMap"] == {"name": "company"}
    assert {mount["name"] for mount in container["volumeMounts"]} == volumes.keys()
    assert "--metrics-listen=[::]:9464" in container["args"]


@pytest.mark.helm
def test_the_server_runs_with_the_charts_arguments(start_server, tmp_path):
    (container,) = objects("local")["Deployment"]["spec"]["template"]["spec"]["containers"]
    mounts = {m["name"]: tmp_path / m["mountPath"][1:] for m in container["volumeMounts"]}
    for folder in mounts.values():
        folder.mkdir(parents=True)
    authority = issue(tmp_path, "authority")
    issue(mounts["tls"], "tls", authority)
    shutil.copy(authority.certificate, mounts["tls"] / "ca.crt")
    (mounts["tokens"] / "tokens").write_text("read-write secret")
    save_file({"w": np.ones(2)}, mounts["models-shared"] / "m")

    # Only paths and addresses change, to ones of the test's own.
    flags = dict(arg.replace("=/", f"={tmp_path}/").split("=") for arg in container["args"])
    assert flags["--health-listen"].endswith(f":{container['readinessProbe']['grpc']['port']}")
    flags["--health-listen"] = probes = free_address()
    assert {"name": "http", "containerPort": 8080} in container["ports"]
    assert flags["--http-listen"].endswith(":8080")
    flags["--http-listen"] = "127.0.0.1:0"
    del flags["--listen"], flags["--metrics-listen"]
    store = flags.pop("--store")
    server = start_server(*map("=".join, flags.items()), store=store)

    assert health(grpc.insecure_channel(probes)) == "SERVING"
    use_tls(server, authority, issue(tmp_path, "client", authority))
    server.metadata = [("authorization", "Bearer secret")]
    assert server.read(server.upload((mounts["models-shared"] / "m").read_bytes())) == server.read(
        "m"
    )


def test_the_dashboard_and_the_docs_name_the_servers_metrics(server, root):
    save_file({"w": np.ones(2)}, root / "m")
    server.read("m")
    exported = set(re.findall(r"loadstone_\w+", " ".join(server.metrics())))
    panels = json.loads((PROJECT / "deploy/grafana/dashboard.json").read_text())["panels"]
    queries = " ".join(target["expr"] for panel in panels for target in panel["targets"])
    assert set() < set(re.findall(r"loadstone_\w+", queries)) <= exported
    documented = re.findall(r"loadstone_\w+", (PROJECT / "docs/operations.md").read_text())
    assert set(documented) == {re.sub("_(bucket|count|sum)$", "", name) for name in exported}
