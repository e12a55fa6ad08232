import json

import pytest
from typer.testing import CliRunner

from mm_control.cli import app
from mm_perception.errors import InputError


@pytest.fixture
def motion(tmp_path, monkeypatch):
    """`mm motion` in this process, beside samples and a library that knows the wave."""
    monkeypatch.chdir(tmp_path)

    def run(words):
        return CliRunner().invoke(app, ["motion", *words.split()], catch_exceptions=False).stdout

    run("sample wave bow stir_pot")
    run("teach library wave wave-p0-t0.csv")
    return run


def test_teach_recognize_list_and_forget(motion, mm):
    motion("teach library 007 bow-p0-t0.csv")
    other = motion("sample wave --performer 2 --out more").strip()
    result = mm("motion", "recognize", "library", other, "./stir_pot-p0-t0.csv", "--json")
    known, new = json.loads(result.stdout)
    assert known == {"file": "more/wave-p2-t0.csv", "name": "wave", "ranking": ["wave", "007"]}
    assert (new["file"], new["name"]) == ("./stir_pot-p0-t0.csv", None)
    assert motion("recognize library bow-p0-t0.csv --method omcl") == "bow-p0-t0.csv: '007'\n"
    motion("teach library bow bow-p0-t0.csv --correct")
    motion("forget library wave")
    assert json.loads(motion("list library --json")) == [{"name": "bow", "demonstrations": 1}]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("recognize absent wave-p0-t0.csv", "absent does not exist"),
        ("recognize library absent.csv", "Cannot read absent.csv"),
        ("recognize library wave-p0-t0.csv --method magic", "No method 'magic'"),
        ("teach new wave absent.csv", "Cannot read absent.csv"),
        ("teach bow-p0-t0.csv wave wave-p0-t0.csv", "not a motion library"),
        ("teach . wave wave-p0-t0.csv", "not a motion library"),
        ("teach library wave library", "library: It"),
        ("forget library wav", "No concept 'wav'. Choose from: wave"),
        ("forget absent wave", "absent does not exist"),
        ("sample wave juggle --out new", "No action 'juggle'"),
        ("sample wave --out library", "Cannot write to library"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(motion, tmp_path, words, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=message):
        motion(words)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
