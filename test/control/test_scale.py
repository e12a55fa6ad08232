"""Sweeps, the same jobs on a real Ray cluster, and a stack on two machines."""

import subprocess
import sys

import numpy as np
import pytest
from stacks import isolated, running
from toys import toy_arrays
from typer.testing import CliRunner

from mm_control import cli
from mm_control.cluster import joined
from mm_control.recipe_document import combinations
from mm_perception import shipped
from mm_perception.bundle import Bundle
from mm_perception.errors import InputError


def test_a_sweep_names_each_combination():
    assert combinations(["seed=0, 1", "policy.sensors=[a,b],c"]) == {
        "seed-0_policy.sensors-a-b": ["seed=0", "policy.sensors=[a,b]"],
        "seed-0_policy.sensors-c": ["seed=0", "policy.sensors=c"],
        "seed-1_policy.sensors-a-b": ["seed=1", "policy.sensors=[a,b]"],
        "seed-1_policy.sensors-c": ["seed=1", "policy.sensors=c"],
    }


def test_commas_within_brackets_and_quotes_do_not_part_values():
    runs = combinations(['x=[[a],[b],[c]],"d,e", {f: 1, g: 2}'])
    assert [word for (word,) in runs.values()] == ["x=[[a],[b],[c]]", 'x="d,e"', "x={f: 1, g: 2}"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["seed"], "as KEY=A,B"),
        (["seed=0", "seed=1"], "seed twice"),
        (["seed=0,0"], "a value twice"),
        ([f"{key}=0,1,2,3,4,5,6" for key in "abc"], "343 runs"),
    ],
)
def test_a_bad_sweep_is_refused(words, message):
    with pytest.raises(InputError, match=message):
        combinations(words)


def test_a_sweep_is_checked_whole_and_keeps_its_finished_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.chdir(tmp_path)
    np.savez("toy.npz", **toy_arrays())

    def sweep(methods):
        words = "train arrays --data toy.npz policy.steps=2 --out all --sweep fusion.method="
        return CliRunner().invoke(cli.app, (words + methods).split(), catch_exceptions=False).stdout

    with pytest.raises(InputError, match="nonsense"):
        sweep("concat,nonsense")
    assert not (tmp_path / "all").exists()
    sweep("concat")
    written = (first := tmp_path / "all/fusion.method-concat/bundle.json").stat().st_mtime_ns
    assert "fusion.method-gmc " in sweep("concat,gmc")
    assert first.stat().st_mtime_ns == written
    assert Bundle.load(tmp_path / "all/fusion.method-gmc").recipe["fusion"]["method"] == "gmc"


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.1:port"])
def test_an_address_without_a_port_is_refused(address):
    with pytest.raises(InputError, match="ray start --head"), joined(address):
        pass


def test_two_ray_nodes_give_the_local_results_though_a_worker_is_killed(tmp_path):
    found = isolated("two_ray_nodes.py", tmp_path)
    assert (found["nodes"], found["killed"]) == (2, True)
    assert "No Ray cluster answers" in found["refused"]
    for kind in "scores", "episodes", "sweep":
        assert found["cluster"][kind] == found["local"][kind], kind


@pytest.mark.realtime
def test_the_robots_guard_stops_it_when_the_link_to_its_computer_is_late_or_cut():
    found = isolated("two_machines.py")
    assert all(found[phase] for phase in ("sound", "lossy", "prompt again", "mended")), found
    assert found["cut"] == [True, "no action for 0.15 s"]
    assert found["late"][0], found


def test_the_guard_holds_for_a_computer_that_trusts_more_than_the_robot_does(tmp_path):
    wary = shipped.find("rig", "pendulum").read_text() + "trust: {never: [[image, sound]]}\n"
    (tmp_path / "wary.yaml").write_text(wary)
    with running("bundle:=pendulum", f"rig:={tmp_path}/wary.yaml", "role:=robot") as robot:
        words = "bundle:=pendulum", "role:=compute", f"namespace:={robot.client.namespace}"
        with subprocess.Popen(
            [sys.executable, "-m", "mm_control", "run", *words, "console:=0"]
        ) as its:
            try:
                robot.status(lambda found: "another bundle" in found["guard_reason"])
            finally:
                its.terminate()
        assert robot.commands
        assert all(command.stop for _, command in robot.commands)
