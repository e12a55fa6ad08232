"""The manual: its links lead somewhere, `mm` takes its commands, and its code runs."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer
import yaml
from gymnasium.utils.env_checker import check_env
from stacks import running
from toys import toy_arrays, train

import mm_sim
from mm_control import cli
from mm_control.recipe import Recipe
from mm_control.settings import Settings
from mm_control.timeline.script import Timeline
from mm_perception.bundle import Bundle
from mm_perception.fusion import METHODS
from mm_perception.kinds import KINDS
from mm_perception.rig import Rig

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
SMALLER = {  # so that the tutorial takes seconds
    "train": "pretraining.ticks=300 pretraining.steps=2 policy.steps=64 "
    "policy.worlds=2 evidence.episodes=2",
    "report": "--episodes 2",
}


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.MULTILINE
    )


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("mm ")]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_every_command_is_one_that_mm_takes():
    root, checked = typer.main.get_command(cli.app), 0
    for words in (words for page in PAGES for words in commands(page)):
        command, rest = root, list(words)
        while hasattr(command, "commands"):
            command = command.commands[rest.pop(0)]
        given = command.make_context("mm", rest).params
        if words[0] in ("run", "team", "timeline"):
            Settings.parse(given["arguments"] or [])
        elif words[0] == "train" and not (
            given["data"] or re.search(r"\.yaml|arrays", " ".join(words))
        ):
            Recipe.load(given["recipe"], given["overrides"] or [])
        checked += 1
    assert checked > 40


def test_the_tutorial_works_from_top_to_bottom(tmp_path):
    (tmp_path / "pull.yaml").write_text(*blocks("tutorial", "yaml"))
    (first, *rest), said = commands("tutorial"), []

    def run(words, *more):
        command = [
            sys.executable,
            "-m",
            "mm_control",
            *words,
            *SMALLER.get(words[0], "").split(),
            *more,
        ]
        one_core = os.environ | {"LOKY_MAX_CPU_COUNT": "1"}
        said.append(subprocess.check_output(command, cwd=tmp_path, env=one_core, text=True))

    with running(*first[1:]) as stack:
        stack.moves()
        while rest[0][0] != "eval":
            run(rest.pop(0), "--namespace", stack.client.namespace)
    for words in rest:
        run(words)
    assert re.search(r"left +missing.*wrist +blank.*guard +holding", "".join(said), re.DOTALL)
    assert "2 of 2 phases passed" in said[-3]
    report = (tmp_path / "runs/sight.html").read_text()
    assert all(f"<td>{row}" in report for row in ("flicker", "A whole tick", "Encoding sound"))


@pytest.mark.parametrize(("page", "name"), [("reference", "step"), ("teams", "actions")])
def test_its_python_runs(page, name):
    exec(blocks(page, "python")[0], names := {})
    assert names[name]


def test_its_rig_and_its_timeline_load():
    assert Rig.model_validate(yaml.safe_load(blocks("reference", "yaml")[0])).required == (
        "joints",
    )
    timeline = Timeline.model_validate(yaml.safe_load(*blocks("robustness", "yaml")))
    assert len(timeline.drawn(Bundle.load("metaworld"), 0)) == 12


def test_a_method_a_kind_and_a_world_are_added_as_it_says(tmp_path, monkeypatch):
    names = {}
    for code in blocks("extending", "python"):
        exec(code, names)
    monkeypatch.setitem(METHODS, "mean", names["Mean"])
    bundle = train(tmp_path, toy_arrays(), "fusion.method=mean", "policy.steps=60")
    assert bundle.evidence.scores["a"].mean > 0.9

    monkeypatch.setitem(KINDS, "wrench", names["Wrench"])
    sensor = Rig(rate=1, sensors={"arm": {"kind": "wrench"}}).sensors["arm"]
    message = SimpleNamespace(wrench=SimpleNamespace(force=[1, 2, 3], torque=[4, 5, 6]))
    assert list(sensor.decode(message)) == [1, 2, 3, 4, 5, 6]

    monkeypatch.setitem(sys.modules, "mm_sim.rail", SimpleNamespace(**names))
    monkeypatch.setitem(mm_sim.WORLDS, "rail", ("mm_sim.rail", "Rail"))
    push = {"kind": "continuous", "names": ["x"], "low": [-1], "high": [1]}
    sensors = {"place": {"kind": "vector", "names": ["x"]}}
    rail = Rig(rate=10, world={"name": "rail"}, sensors=sensors, actions={"push": push})
    check_env(mm_sim.make(rail), skip_render_check=True)
