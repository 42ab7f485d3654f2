"""The Python client's torch tensors. Needs torch, so it runs outside CI."""

import loadstone
import pytest
import torch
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
