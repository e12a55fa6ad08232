import json
from dataclasses import replace
from pathlib import Path

import pytest

from mm_perception.bundle import Bundle, locate
from mm_perception.errors import InputError


def edit_manifest(folder, change):
    path = folder / "bundle.json"
    manifest = json.loads(path.read_text())
    change(manifest)
    path.write_text(json.dumps(manifest))


def a_graph(folder):
    return next(folder.glob("policy-*.onnx"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: a_graph(f).unlink(), "damaged.*No such file"),
        (lambda f: a_graph(f).write_bytes(a_graph(f).read_bytes()[:-1] + b"?"), "checksum"),
        (lambda f: (f / "bundle.json").write_text('{"rig": '), "damaged: it is not JSON"),
        (lambda f: (f / "bundle.json").write_text("[]"), "damaged"),
        (lambda f: (f / "bundle.json").unlink(), "No bundle .* metaworld"),
        (lambda f: edit_manifest(f, lambda m: m.pop("evidence")), "damaged, evidence"),
        (lambda f: edit_manifest(f, lambda m: m["graphs"].pop("fusion")), "needs the graphs"),
        (lambda f: edit_manifest(f, lambda m: m["graphs"].update(policy="../x")), "damaged"),
        (lambda f: edit_manifest(f, lambda m: m.update(format_version=2, new=1)), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_bundle_is_refused(bundle_copy, damage, message):
    damage(bundle_copy)
    with pytest.raises(InputError, match=message):
        Bundle.load(bundle_copy)


def test_a_write_cut_short_at_any_file_leaves_the_old_bundle(bundle_copy, monkeypatch):
    old = Bundle.load(bundle_copy)
    new = replace(old, graphs={name: graph + b"new" for name, graph in old.graphs.items()})
    rename = Path.replace
    for allowed in range(len(old.graphs) + 1):
        budget = list(range(allowed))
        monkeypatch.setattr(Path, "replace", lambda a, b, left=budget: (left.pop(), rename(a, b)))
        with pytest.raises(IndexError):
            new.save(bundle_copy)
        assert Bundle.load(bundle_copy) == old
    monkeypatch.undo()
    (bundle_copy / "notes.txt").write_text("mine")
    new.save(bundle_copy)
    assert Bundle.load(bundle_copy) == new
    assert len(list(bundle_copy.glob("*.onnx"))) == len(new.graphs)
    assert (bundle_copy / "notes.txt").read_text() == "mine"


def test_a_folder_of_other_files_is_not_written_into(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="holds other files"):
        Bundle.load("metaworld").save(tmp_path)


def test_the_shipped_bundle_is_small_and_names_no_machine():
    content = b"".join(path.read_bytes() for path in locate("metaworld").iterdir())
    assert len(content) <= 2_000_000
    assert b"site-packages" not in content
    assert b".py" not in content.replace(b"pytorch", b"")
