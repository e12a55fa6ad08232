import re
from dataclasses import replace

import pytest
from toys import toy_arrays, train

from mm_control.report import findings, page
from mm_perception.bundle import Bundle
from mm_perception.errors import InputError
from mm_perception.files import check_writable

NAME = "<script>$x^$</script>"


def test_bundles_are_compared_on_one_page_that_needs_no_other_file():
    names = "hear-see", "spread-xy"
    text = page.render([findings.measure(n, Bundle.load(n), range(2), None) for n in names])
    assert "<th>condition<th>hear-see<th>spread-xy" in text
    assert "goes on without any link" in text
    assert "<td>A tick of see" in text
    assert "learner: qmix" in text
    assert set(re.findall(r'(?:src|href)="(.{10})', text)) == {"data:image"}


def test_it_says_which_sensors_can_be_lost():
    text = page.render([findings.Findings("arm", Bundle.load("metaworld"), 2)])
    assert "You can lose any one of: left, right, wrist." in text
    assert "You cannot lose: hand." in text
    assert "The guard holds with: no optional sensor." in text


def test_an_untrusted_bundles_even_scores_are_explained():
    bundle = Bundle.load("pendulum")
    held = replace(bundle, evidence=bundle.evidence.model_copy(update={"trusted": ()}))
    assert "never lets it move" in page.render([findings.Findings("it", held, 2)])
    text = page.render([findings.Findings("it", bundle, 2)])
    assert "still: only ever the stop" in text
    assert not re.search("never lets|message of a team", text)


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
