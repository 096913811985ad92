import pytest

from orchestrator.contract import BadInput
from orchestrator.planning.files import LocalFiles, visible_files


def test_linked_folders_are_followed_but_not_in_a_circle(tmp_path):
    for name in ("data/a.txt", "data/.hidden", "data/__pycache__/a.pyc", "far/b.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    data = tmp_path / "data"
    for name, target in (("linked", tmp_path / "far"), ("self", data), ("self-again", data)):
        (data / name).symlink_to(target)
    assert list(visible_files(data)) == ["a.txt", "linked/b.txt"]
    assert list(visible_files(data, "copy")) == ["copy/a.txt", "copy/linked/b.txt"]
    assert visible_files(data / "a.txt", "copy") == {"copy": data / "a.txt"}


def test_a_broken_link_in_a_dataset_is_named(tmp_path):
    (tmp_path / "gone.csv").symlink_to(tmp_path / "nowhere")
    with pytest.raises(BadInput, match=r"cannot read .*gone\.csv"):
        LocalFiles(tmp_path).tree_digest(tmp_path)
