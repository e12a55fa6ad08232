import re

import pytest
from toys import toy_arrays, train

from mm_control.report import findings, page
from mm_perception.bundle import Bundle
from mm_perception.errors import InputError
from mm_perception.files import check_writable

NAME = "<script>$x^$</script>"


def test_a_world_and_a_team_are_compared_on_one_page_that_needs_no_other_file(mm, tmp_path):
    done = mm("report", "hyperhot", "hear-see", "--episodes", 2, "--out", "both.html")
    assert done.returncode == 0, done.stderr
    text = (tmp_path / "both.html").read_text()
    assert "You can lose any one of: image, sound." in text
    assert "Any link." in text
    assert all(f"<td>{row}" in text for row in ("flicker", "A tick of see", "Encoding sound"))
    assert "learner: qmix" in text
    assert set(re.findall(r'(?:src|href)="(.{10})', text)) == {"data:image"}


def test_arrays_get_a_curve_and_imagined_readings_and_names_stay_text(tmp_path):
    bundle = train(tmp_path, toy_arrays(), "fusion.method=muse", "policy.steps=60")
    found = findings.measure(NAME, bundle, range(2), None)
    assert found.dropout[0].mean > found.dropout[0.9].mean
    assert found.alignment.keys() == found.imagined.keys() == {"a", "b", "c"}
    assert "<script" not in page.render([found])
    (tmp_path / "data.npz").unlink()
    without = findings.measure(NAME, Bundle.load(tmp_path / "bundle"), range(2), None)
    assert "is gone" in page.render([without])


@pytest.mark.parametrize("name", ["page.txt", "file/page.html"])
def test_a_wrong_destination_is_refused_before_the_work(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="--out"):
        check_writable(tmp_path / name, ".html")
