"""The Python client's torch tensors. Needs torch, so it runs outside CI."""

import loadstone
import pytest
import torch
from http_port import HTTP
from safetensors.torch import load_file, save_file

both_routes = pytest.mark.parametrize("route", ["stream", "shared"])


@pytest.fixture
def client(start_server, root):
    server = start_server("--share-socket", root / "share", root=root)
    with loadstone.connect(server.address) as connected:
        yield connected


def make_module():
    module = torch.nn.Sequential(
        torch.nn.Embedding(4096, 256), torch.nn.BatchNorm1d(256), torch.nn.Linear(256, 4096)
    )
    module[2].weight = module[0].weight
    return module.eval()


@both_routes
@pytest.mark.parametrize("assign", [False, True])
def test_ready_for_load_state_dict(client, root, route, assign):
    saved, fresh = make_module(), make_module()
    torch.save({"state_dict": saved.state_dict()}, root / "m.pt")
    view = loadstone.View(top_level_key="state_dict").fit(fresh.state_dict())
    tensors = client.load("m.pt", view, framework="torch", route=route)
    assert tensors["0.weight"].data_ptr() == tensors["2.weight"].data_ptr()
    fresh.load_state_dict(tensors, assign=assign)
    assert torch.equal(fresh(torch.arange(5)), saved(torch.arange(5)))
    torch.save(tensors, root / "again.pt")
    again = torch.load(root / "again.pt")
    torch.testing.assert_close(again, saved.state_dict(), rtol=0, atol=0)
    assert again["0.weight"].data_ptr() == again["2.weight"].data_ptr()


def make_odd_module():
    module = make_module().bfloat16()
    module[1].weight.data.normal_()
    module[1].num_batches_tracked.random_(1000)
    module.scale = torch.nn.Parameter(torch.randn(()))
    module.turned = torch.nn.Parameter(torch.randn(5, 3).T)
    module.register_buffer("offset", torch.randn(9)[3:7])
    module.register_buffer("mask", torch.rand(64) < 0.5)
    with torch.inference_mode():
        module.register_buffer("constant", torch.randn(5, 3).T)
    return module


@pytest.mark.parametrize("transport", ["http", "grpc"])
@pytest.mark.parametrize("keep_vars", [False, True], ids=["detached", "parameters"])
def test_into_fills_a_module_in_place(start_server, root, transport, keep_vars):
    saved, fresh = make_odd_module(), make_odd_module()
    torch.save(saved.state_dict(), root / "m.pt")
    into = fresh.state_dict(keep_vars=keep_vars)
    places = {name: (each.data_ptr(), each.stride()) for name, each in into.items()}
    neighbours = fresh.offset.as_strided((3,), (1,), 0)
    neighbours_before = neighbours.clone()
    earlier_loss = fresh.scale.square()

    server = start_server(*HTTP * (transport == "http"), root=root)
    with loadstone.connect(server.address) as client:
        loaded = client.load("m.pt", into=into)

    assert (loaded.transport == "grpc") == (transport == "grpc")
    assert all(loaded[name] is into[name] for name in into)
    torch.testing.assert_close(fresh.state_dict(), saved.state_dict(), rtol=0, atol=0)
    assert places == {n: (each.data_ptr(), each.stride()) for n, each in fresh.state_dict().items()}
    assert torch.equal(neighbours, neighbours_before)

    # The module is left as load_state_dict() would leave it.
    assert all(each.untyped_storage().resizable() for each in into.values())
    assert all(each.requires_grad and each.is_leaf for each in fresh.parameters())
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        earlier_loss.backward()
    for module in saved, fresh:
        module(torch.arange(5)).sum().backward()
    assert torch.equal(fresh[0].weight.grad, saved[0].weight.grad)


@both_routes
def test_every_type_as_safetensors_reads_it(client, root, route):
    names = ["bool", "bfloat16", "complex64", "float4_e2m1fn_x2", "float8_e8m0fnu"]
    names += [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
    names += [f"float{bits}" for bits in (16, 32, 64)]
    names += [f"float8_{layout}" for layout in ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz")]
    tensors = {
        name: torch.randint(2, (3, 8), dtype=torch.uint8).view(getattr(torch, name))
        for name in names
    }
    save_file(tensors | {"empty": torch.zeros(0, 2), "scalar": torch.tensor(3)}, root / "m")

    def facts(loaded):
        return {
            name: (t.dtype, t.shape, t.reshape(-1).view(torch.uint8).tolist())
            for name, t in loaded.items()
        }

    assert facts(client.load("m", framework="torch", route=route)) == facts(load_file(root / "m"))
