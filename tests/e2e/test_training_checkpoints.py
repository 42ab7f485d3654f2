"""The folders of torch.distributed.checkpoint and of DeepSpeed open as one model."""

import random

import loadstone
import pytest
from drivers import both_clients, fails_with
from handmade_files import FIXTURES, record, safetensors_of, tar_of
from harness import Server, refused
from saved_checkpoints import CHECKPOINTS, EXPECTED, bundle, files_in, summary

folders = pytest.mark.parametrize("name", ["distributed", "zero1", "zero2", "zero3"])
DISTRIBUTED = files_in(CHECKPOINTS / "distributed")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), root=CHECKPOINTS) as running:
        yield running


def without(files, unwanted):
    assert unwanted in files
    return {name: content for name, content in files.items() if name != unwanted}


def zero_files(stage):
    return files_in(CHECKPOINTS / f"zero{stage}/global_step1")


@folders
def test_by_path_and_in_an_archive(server, name):
    assert summary(server, name) == EXPECTED[name]
    archive = tar_of(files_in(CHECKPOINTS / name).items())
    assert summary(server, server.upload(archive)) == EXPECTED[name]


@folders
@both_clients
def test_by_upload(server, connect, name):
    assert summary(server, connect(server.address).upload(CHECKPOINTS / name)) == EXPECTED[name]


@folders
def test_any_range_of_a_joined_tensor(server, name):
    generator = random.Random(0)
    for tensor, whole in server.read(name).items():
        for _ in range(5 if whole.data else 0):
            begin, end = sorted(generator.sample(range(len(whole.data) + 1), 2))
            part = {"name": tensor, "offset": begin, "length": end - begin}
            assert server.read(name, tensors=[part])[tensor].data == whole.data[begin:end]


def test_a_distributed_checkpoint_has_keys_and_values(server):
    assert not server.manifest("distributed").warnings
    assert "grid" in server.read("distributed", {"top_level_key": "model"})
    with loadstone.connect(server.address) as client:
        assert client.config("distributed") == {"epoch": 3, "optimizer.betas": [0.5, 0.75]}


def test_a_data_file_is_refused_with_advice_that_works(server):
    with refused("FORMAT_UNSUPPORTED", "open the folder 'distributed'"):
        server.manifest("distributed/__0_0.distcp")
    with refused("FORMAT_UNSUPPORTED", "the whole folder"):
        server.manifest(server.upload(DISTRIBUTED["__0_0.distcp"]))


@both_clients
def test_a_data_file_is_not_uploaded_alone(server, connect):
    with fails_with("FORMAT_UNSUPPORTED", "the whole folder"):
        connect(server.address).upload(CHECKPOINTS / "distributed/__0_0.distcp")


def test_a_data_file_of_one_chunk_that_lost_its_name_is_warned_of(server):
    data = DISTRIBUTED["__1_0.distcp"]
    chunk = data[: data.index(b"PK\5\6") + 22]
    [warning] = server.manifest(server.upload(chunk)).warnings
    assert ".distcp" in warning and "whole folder" in warning
    saved_by_name = (FIXTURES / "models/bare_tensor.pt").read_bytes()
    assert not server.manifest(server.upload(saved_by_name)).warnings


def test_a_checkpoint_is_pointed_to_where_a_trainers_files_hide_it(server):
    zero = files_in(CHECKPOINTS / "zero2") | {"zero_to_fp32.py": b"#"}
    state = (FIXTURES / "models/bare_tensor.pt").read_bytes()
    for files, advice in (zero, "file 'latest' names"), (DISTRIBUTED, "'.metadata'"):
        files = files | {"random_states_0.pkl": state}
        assert advice in server.manifest(bundle(server, files)).warnings[0]
        with refused("MODEL_AMBIGUOUS", advice):
            server.manifest(bundle(server, files | {"random_states_1.pkl": state}))


def test_columns_of_a_tensor_in_chunks(server):
    whole = server.read("distributed")["model.grid"].array
    view = {"steps": [{"slice": {"pattern": "grid", "axis": 1, "start": 1, "stop": -1}}]}
    assert server.read("distributed", view)["model.grid"].data == whole[:, 1:-1].tobytes()


def test_an_incomplete_distributed_checkpoint(server):
    with refused("MODEL_NOT_FOUND", "'.metadata'"):
        server.manifest(bundle(server, without(DISTRIBUTED, ".metadata")))
    with refused("FILE_MISSING", "'__2_0.distcp'"):
        server.manifest(bundle(server, without(DISTRIBUTED, "__2_0.distcp")))
    with refused("FILE_TRUNCATED", "__1_0.distcp"):
        server.manifest(bundle(server, DISTRIBUTED | {"__1_0.distcp": b"PK\3\4"}))
    # The index is right about every offset, but not about what lies there.
    spoiled = DISTRIBUTED["__1_0.distcp"].replace(b"PK", b"pk")
    with refused("FILE_MALFORMED", "__1_0.distcp", "from one save"):
        server.read(bundle(server, DISTRIBUTED | {"__1_0.distcp": spoiled}))


def test_layouts_that_are_not_joined_are_named(server):
    files = without(DISTRIBUTED, ".metadata") | {"__0.metadata": DISTRIBUTED[".metadata"]}
    with refused("FORMAT_UNSUPPORTED", "an index for each rank"):
        server.manifest(bundle(server, files))

    # As HuggingFaceStorageWriter(save_distributed=True) writes a rank's slice.
    offsets = {"DCP_SHARDING_INFO": '{"w": {"saved_offsets": [0]}}'}
    part = safetensors_of({"__metadata__": offsets, "w": record("U8", [1], 0, 1)}, b"1")
    model = bundle(server, {"shard-00001-model-00001-of-00001.safetensors": part})
    assert "may be slices" in server.manifest(model).warnings[0]
    assert not server.manifest(bundle(server, {"model.safetensors": part})).warnings


def test_a_data_file_cannot_lie_outside_the_folder(server):
    files = {f"m/{name}": content for name, content in DISTRIBUTED.items()}
    files["m/.metadata"] = files["m/.metadata"].replace(b"__0_0.distcp", b"../_0.distcp")
    files["_0.distcp"] = DISTRIBUTED["__0_0.distcp"]
    with refused("INVALID_PATH", "../_0.distcp"):
        server.manifest(bundle(server, files) + "/m")


def test_the_optimizer_state_is_warned_of(server):
    [warning] = server.manifest("zero2").warnings
    assert "optimizer's own state" in warning and "zero_pp_rank_1_" in warning


def test_the_placeholders_of_stage_3_are_warned_of(server):
    folder = "zero3/global_step1"
    warnings = server.manifest(f"{folder}/zero_pp_rank_0_mp_rank_00_model_states.pt").warnings
    assert any("ZeRO-3" in warning and "open the folder" in warning for warning in warnings)
    assert summary(server, folder) == EXPECTED["zero3"]


def test_an_incomplete_zero_checkpoint(server):
    last = "bf16_zero_pp_rank_2_mp_rank_00_optim_states.pt"
    with refused("FILE_MISSING", last):
        server.manifest(bundle(server, without(zero_files(3), last)))
    with refused("FILE_MALFORMED", "from one save"):
        server.manifest(bundle(server, zero_files(3) | {last: zero_files(1)[last]}))
    pointer = b"version https://git-lfs.github.com/spec/v1\n"
    with refused("NOT_A_MODEL", last, "Git LFS"):
        server.manifest(bundle(server, zero_files(3) | {last: pointer}))
    files = zero_files(2)
    files["mp_rank_01_model_states.pt"] = files["mp_rank_00_model_states.pt"]
    with refused("FORMAT_UNSUPPORTED", "parallelism", "mp_rank_01"):
        server.manifest(bundle(server, files))
