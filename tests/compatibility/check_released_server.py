"""Today's server beside the released program, which CI does not have time to build.

LOADSTONE_RELEASED_SERVER=PATH pytest tests/compatibility/check_released_server.py
"""

import os
import time

import pytest
from harness import refused, wait_until
from seaweed import run_seaweed
from tenants import listed, tokens_flags, using
from weights import as_file, assert_same, make_weights

# Runs the released program with the harness's arguments, in place of today's.
RELEASED = ["sh", "-c", 'shift; exec "$0" "$@"', os.environ["LOADSTONE_RELEASED_SERVER"]]
OLD, KEPT, OWNED = (make_weights(seed, kib=1) for seed in range(3))
SWEEP_AT_ONCE = ["--sweep-grace-seconds", 0, "--upload-expiry-seconds", 1]


def test_a_folder_can_be_rolled_back_until_a_feature_needs_format_2(start_server, tmp_path):
    old = start_server(prefix=RELEASED)
    model = old.upload(as_file(OLD))
    old.kill()
    new = start_server(*tokens_flags(tmp_path), *SWEEP_AT_ONCE, store=old.store)
    assert listed(using(new, "a")) == []
    later = using(new, "admin").upload(as_file(KEPT))
    new.kill()
    old.start()
    assert_same(old.read(model), OLD)
    assert_same(old.read(later), KEPT)
    old.kill()

    new.start()
    using(new, "a").upload(as_file(OWNED))
    new.kill()
    with pytest.raises(AssertionError, match="loadstone-store 2"):
        old.start()
    # The way back that docs/store.md gives.
    (old.store / "FORMAT").write_text("loadstone-store 1\n")
    old.start()
    assert listed(old) == sorted([model, later])


def test_a_released_server_on_the_bucket_neither_sweeps_nor_exposes(start_server, tmp_path):
    with run_seaweed(tmp_path, "bucket") as s3:
        place = {"store": "s3://bucket/s", "env": {**s3.environment, "TMPDIR": str(tmp_path)}}

        def has(model):
            return any(key.endswith(f"blobs/{model[7:]}") for key in s3.keys("bucket", "s/"))

        def upload_and_delete(server, data):
            model = server.upload(data)
            server.call("DeleteModel", model=model)
            return model

        old = start_server(*SWEEP_AT_ONCE, prefix=RELEASED, **place)
        shared = old.upload(as_file(OLD))
        new = start_server(*tokens_flags(tmp_path), "--store-upgrade", *SWEEP_AT_ONCE, **place)
        admin = using(new, "admin")
        kept, owned = admin.upload(as_file(KEPT)), using(new, "a").upload(as_file(OWNED))
        admin.call("PublishModel", name="team-a/best", model=kept)
        old.call("DeleteModel", model=kept)
        new.kill()

        # The released server sweeps four times a second.
        garbage = upload_and_delete(old, b"garbage")
        time.sleep(5)
        assert has(kept) and has(owned) and has(garbage)
        assert listed(old) == [shared]
        for model in [kept, owned, "team-a/best"]:
            with refused("MODEL_NOT_FOUND"):
                old.read(model)
        assert_same(old.read(shared), OLD)

        new.start()
        wait_until(lambda: not has(garbage))
        assert_same(using(new, "customer").read("team-a/best"), KEPT)
        assert_same(using(new, "a").read(owned), OWNED)

        # Without the standing intent, the released server does take the name's file.
        new.kill()
        s3.send("DELETE", "/bucket/s/intents/all.format-2")
        wait_until(lambda: not has(kept), seconds=180)
        assert has(owned)
