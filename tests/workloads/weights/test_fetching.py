import os
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from orchestrator.contract import BadInput, Unavailable
from orchestrator.planning.files import LocalFiles
from tests.support import FolderBuilder
from workloads.weights import VMAMBA_TINY, weights_input
from workloads.weights.checkpoints import RESNET50, VIT_BASE

REQUESTS = []


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        REQUESTS.append(self.path)
        self.send_response(200 if self.path in ("/whole", "/cut") else 403)
        self.send_header("Content-Length", "100" if self.path == "/cut" else "7")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(b"weights")

    do_HEAD = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def publisher():
    with ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def fetch(tmp_path):
    def contents(checkpoints, choice):
        folder = FolderBuilder(tmp_path / "inputs").need(
            weights_input(checkpoints, choice, LocalFiles(tmp_path))
        )
        return {path.name: path.read_text() for path in folder.iterdir()}

    return contents


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def test_nothing_is_needed_without_a_pretrained_part_or_with_none(tmp_path):
    assert weights_input([], "imagenet", LocalFiles(tmp_path)) is None
    assert weights_input([RESNET50], "None", LocalFiles(tmp_path)) is None


def test_a_url_is_downloaded(fetch, publisher):
    assert fetch([replace(VMAMBA_TINY, url=f"{publisher}/whole")], "imagenet") == {
        VMAMBA_TINY.file: "weights"
    }


@pytest.mark.parametrize("path", ["/cut", "/forbidden"])
def test_a_failed_download_says_how_to_supply_the_file(fetch, publisher, path):
    with pytest.raises(Unavailable, match=rf"Get {VMAMBA_TINY.file} from {publisher}{path} and set"):
        fetch([replace(VMAMBA_TINY, url=publisher + path)], "imagenet")


def test_a_hub_that_refuses_blocks_at_once_and_without_torch(publisher, tmp_path):
    script = """
import sys
from workloads.weights import DENSENET121, weights_input
try:
    weights_input([DENSENET121], "imagenet", None).build(None, None)
except Exception as error:
    print(type(error).__name__, "torch" in sys.modules, error)
"""
    hub = {"HF_ENDPOINT": publisher, "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    hub["HF_HUB_OFFLINE"] = "0"  # or the publisher would not be asked at all
    REQUESTS.clear()
    said = subprocess.check_output([sys.executable, "-c", script], env=os.environ | hub, text=True)
    assert said.startswith("Unavailable False") and "`weights: none`" in said
    assert len(REQUESTS) == 1, REQUESTS


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("resnet50.a1_in1k.safetensors", ".safetensors"),
        ("ResNet50.PTH", ".pth"),
        ("resnet50.a1-in1k.bin", ".pth"),
        ("resnet50.a1_in1k/model.safetensors", ".safetensors"),
        ("model.safetensors", ".safetensors"),
    ],
)
def test_a_file_is_found_in_a_folder_or_taken_as_given(fetch, tmp_path, name, stored):
    put(tmp_path / "mine", name, "resnet101.pth", "resnet50.txt")
    assert fetch([RESNET50], "mine") == fetch([RESNET50], f"mine/{name}") == {RESNET50.name + stored: name}


def test_the_key_follows_the_content_of_the_file_that_is_used(tmp_path):
    def key(folder):
        return weights_input([RESNET50], folder, LocalFiles(tmp_path)).key

    put(tmp_path / "a", "resnet50.pth")
    put(tmp_path / "b", "resnet50.pth", "pvt_v2_b2.pth")
    assert key("a") == key("b")
    (tmp_path / "b" / "resnet50.pth").write_text("other")
    assert key("a") != key("b") != key("imagenet")


def test_two_checkpoints_need_a_folder_with_both(fetch, tmp_path):
    put(tmp_path / "mine", "resnet50.pth", "model.safetensors")
    with pytest.raises(BadInput, match="must be a folder"):
        fetch([RESNET50, VIT_BASE], "mine/resnet50.pth")
    with pytest.raises(Unavailable, match=rf"save it there as {VIT_BASE.name}\.safetensors"):
        fetch([RESNET50, VIT_BASE], "mine")
    put(tmp_path / "mine", "vit-base-patch16-224/model.safetensors")
    assert set(fetch([RESNET50, VIT_BASE], "mine")) == {
        f"{RESNET50.name}.pth",
        f"{VIT_BASE.name}.safetensors",
    }


def test_two_candidates_are_an_error(fetch, tmp_path):
    put(tmp_path / "mine", "resnet50.pth", "resnet50.a1_in1k.safetensors")
    with pytest.raises(BadInput, match="more than one file"):
        fetch([RESNET50], "mine")
