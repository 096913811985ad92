"""One suite for the folder store and the S3 store."""

import gzip
import json
import random
from dataclasses import asdict

import pytest
from botocore.awsrequest import AWSResponse
from botocore.exceptions import ConnectionClosedError

from orchestrator.contract import BadInput, Input, Point, StoreError
from orchestrator.store import checkpoints, transfer
from orchestrator.store.blobs import encode
from orchestrator.store.inputs import InputBuilder, input_folder
from orchestrator.store.lease import EXPIRY_SECONDS, Leases
from orchestrator.store.ledger import INDEX, Ledger, open_store, write_record
from orchestrator.store.places import open_blobs
from orchestrator.store.records import AttemptId

CELL = "w/m/d/fold0/seed0-0123456789abcdef"


@pytest.fixture(params=["folder", "s3"])
def blobs(request, tmp_path):
    place = (
        str(tmp_path / "store") if request.param == "folder" else f"{request.getfixturevalue('bucket')}/a b"
    )
    return open_store(place, create=True)


def test_keys_are_written_read_listed_and_deleted(blobs, tmp_path):
    blobs.put("a/b/ü x", b"one")
    blobs.put("a/b/ü x", b"three")
    blobs.put("ab/other", b"")
    (tmp_path / "big").write_bytes(large := b"x" * (9 * 2**20))
    blobs.upload("a/big", tmp_path / "big")
    (tmp_path / "big").write_bytes(b"changed afterwards")

    assert blobs.keys("a") == {"b/ü x": 5, "big": len(large)}
    assert (blobs.get("a/b/ü x"), blobs.get("ab/other"), blobs.get("a/none")) == (b"three", b"", None)
    assert blobs.download("a/big", tmp_path / "new/copy")
    assert (tmp_path / "new/copy").read_bytes() == large
    assert not blobs.download("a/none", tmp_path / "none")
    blobs.delete(["a/big", "a/none"])
    assert list(blobs.keys("a")) == ["b/ü x"]
    assert blobs.keys("nothing") == {}


def test_exactly_one_racing_creator_wins_and_may_repeat_itself(blobs):
    won = transfer.concurrently(lambda n: blobs.create("key", b"%d" % n), range(6))
    assert sum(won) == 1
    assert blobs.get("key") == b"%d" % won.index(True)
    assert blobs.create("key", b"%d" % won.index(True))


def test_a_newer_format_is_refused(blobs):
    blobs.put("format.json", encode({"format": 2}))
    with pytest.raises(BadInput, match=r"has format 2.*Upgrade foldsweep"):
        open_store(blobs.place)


@pytest.mark.parametrize("index", ["stale", "damaged", "missing", "ahead"])
def test_the_records_are_the_truth_whatever_the_index_holds(blobs, index):
    ledger, attempt = Ledger(blobs), AttemptId(CELL, 0, 1)
    ledger.write(attempt.record("claim"))
    ledger.publish_index()
    write_record(blobs, attempt.record("end"), {"ending": "lost"})
    if index == "missing":
        blobs.delete([INDEX])
    elif index == "damaged":
        blobs.put(INDEX, blobs.get(INDEX)[:20])
    elif index == "ahead":
        blobs.put(INDEX, gzip.compress(encode({attempt.result: {"deleted": "since"}})))
    generation = Ledger(blobs).history(CELL).generations[0]
    assert (list(generation.claims), generation.ends, generation.result) == (
        [1],
        {1: {"ending": "lost"}},
        None,
    )


def test_a_later_attempts_checkpoint_outranks_a_late_one_and_survives_its_tidying(blobs, tmp_path):
    def save(attempt, number):
        state = b"%d.%d" % (attempt, number)
        return checkpoints.write_checkpoint(
            blobs, AttemptId(CELL, 0, attempt), number, state, [Point(1, 2, {})], {}, {}
        )

    wanted = save(10, 1)
    checkpoints.drop_checkpoints(blobs, AttemptId(CELL, 0, 9), keep=[save(9, 50)])
    newest, late = checkpoints.committed_checkpoints(blobs, CELL, 0)
    assert (newest, late.attempt) == (wanted, 9)
    assert checkpoints.read_checkpoint(blobs, newest, tmp_path) == b"10.1"


def test_an_input_is_built_once_by_racing_builders_and_again_if_it_is_damaged(blobs):
    built = []

    def build(folder, _builder):
        built.append(folder)
        (folder / "sub").mkdir()
        (folder / "sub/file").write_text("content")

    wanted = Input("thing", "a thing", build)
    folders = transfer.concurrently(lambda _: InputBuilder(blobs).need(wanted), range(3))
    assert (len(built), {(folder / "sub/file").read_text() for folder in folders}) == (1, {"content"})
    blobs.delete(f"inputs/thing/{name}" for name in blobs.keys("inputs/thing") if name.endswith("file"))
    assert (InputBuilder(blobs).need(wanted) / "sub/file").read_text() == "content"
    assert len(built) == 2


def test_an_input_whose_build_fails_leaves_nothing(blobs):
    def build(folder, _builder):
        (folder / "half").write_text("")
        raise BadInput("no")

    with pytest.raises(BadInput):
        InputBuilder(blobs).ensure(Input("thing", "a thing", build))
    assert (input_folder(blobs, "thing"), blobs.keys("inputs")) == (None, {})


@pytest.mark.parametrize("holder", ["released", "dead here", "silent elsewhere"])
def test_a_lease_passes_only_from_a_holder_that_is_gone_who_then_finds_out(blobs, holder):
    leases = Leases(blobs, "sweeps/s")
    first = leases.take()
    first.gpu_seconds = 7
    assert leases.renew(first) is None
    assert leases.take() is None
    gone = {
        "released": {"released": True},
        "dead here": {"born": 1.0},
        "silent elsewhere": {"machine": "other", "renewed": first.renewed - EXPIRY_SECONDS},
    }
    blobs.put(leases.key(first), encode(asdict(first) | gone[holder]))
    second = leases.take()
    assert (second.number, second.gpu_seconds) == (2, 7)
    assert "taken over" in leases.renew(first)
    leases.ask_to_stop(second)
    assert "stop" in leases.renew(second)


def test_a_store_that_cannot_be_used_raises_store_error(tmp_path, bucket):
    (tmp_path / "file").write_text("")
    for place in (str(tmp_path / "file"), f"{bucket}-that-is-not-there"):
        with pytest.raises(StoreError, match="failed"):
            open_blobs(place).keys("records")


def test_a_conflict_between_conditional_writes_is_tried_again(bucket):
    blobs, conflicts = open_blobs(bucket), [1, 2]

    def conflict(**_):
        if conflicts and conflicts.pop():
            return AWSResponse("", 409, {}, None), {"Error": {"Code": "ConditionalRequestConflict"}}
        return None

    blobs.client.meta.events.register("before-call.s3.PutObject", conflict)
    assert blobs.create("key", b"mine")
    assert (blobs.get("key"), conflicts) == (b"mine", [])


def test_retries_and_transfers_draw_nothing_from_the_cells_generator(bucket, tmp_path):
    blobs, cuts, before = open_blobs(bucket), [1, 2], random.getstate()

    def cut(**_):
        if cuts and cuts.pop():
            raise ConnectionClosedError(endpoint_url=bucket)

    blobs.client.meta.events.register("before-send.s3", cut)
    blobs.put("key", b"mine")
    assert blobs.download("key", tmp_path / "copy")
    assert (cuts, random.getstate() == before) == ([], True)


def test_a_users_objects_are_fetched_again_only_when_they_change(bucket):
    blobs = open_blobs(bucket)
    blobs.put("data/set/images/a.png", b"one")
    blobs.put("data/set.zip", b"zip")
    first = transfer.fetch(f"{bucket}/data/set/")
    assert (first.name, (first / "images/a.png").read_bytes()) == ("set", b"one")
    assert transfer.fetch(f"{bucket}/data/set/") == first
    assert transfer.fetch(f"{bucket}/data/set.zip").read_bytes() == b"zip"
    blobs.put("data/set/images/a.png", b"two")
    assert (transfer.fetch(f"{bucket}/data/set/") / "images/a.png").read_bytes() == b"two"
    with pytest.raises(BadInput, match="nothing at"):
        transfer.fetch(f"{bucket}/data/se")


def test_reading_an_indexed_s3_store_takes_two_requests(bucket):
    blobs = open_store(bucket, create=True)
    ledger = Ledger(blobs)
    transfer.concurrently(ledger.write, [AttemptId(f"c-{n}", 0, 1).record("claim") for n in range(60)])
    ledger.publish_index()
    requests = []
    blobs.client.meta.events.register("before-call.s3", lambda model, **_: requests.append(model.name))
    assert json.dumps(Ledger(blobs).records, sort_keys=True) == json.dumps(ledger.records, sort_keys=True)
    assert requests == ["GetObject", "ListObjectsV2"]
