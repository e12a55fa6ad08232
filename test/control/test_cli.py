import json

import pytest

from mm_control.settings import Settings
from mm_perception.errors import InputError


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run bundle:=nope", "No bundle 'nope'"),
        ("run bundel:=metaworld", "No argument 'bundel'"),
        ("run seed=3", "name:=value"),
        ("run seed:=1 seed:=2", "given twice"),
        ("run seed:=-1", "seed"),
        ("run pace:=fast", "'realtime' or 'lockstep'"),
        ("run sensors:=left,rihgt", "No sensor 'rihgt'"),
        ("run namespace:=a-b", "no ROS namespace"),
        ("run rig:=absent.yaml", "No rig 'absent.yaml'"),
        ("run rig:=slow.yaml", "does not fit the bundle"),
        ("run params_file:=absent.yaml", "Cannot read absent.yaml"),
        ("run bundle:=bundle", "damaged"),
        ("eval bundle", "damaged"),
        ("eval metaworld --provider tpu --episodes 1", "No provider 'tpu'"),
        ("train nope", "No recipe 'nope'"),
        ("train metaworld polcy.steps=1", "No key 'polcy'"),
        ("train metaworld fusion.method=magic", "No fusion.method 'magic'"),
        ("train metaworld fusion.method=concat fusion.memory=true", "No key 'memory'"),
        ("train metaworld rig.world.task=juggle", "No Metaworld task 'juggle'"),
        ("train metaworld --out .", "holds other files"),
        ("status --namespace nobody", "No stack answers in /nobody"),
    ],
)
def test_bad_input_gives_one_line_and_exit_2(mm, tmp_path, bundle_copy, rig_text, command, message):
    next(bundle_copy.glob("fusion-*")).write_bytes(b"")
    (tmp_path / "slow.yaml").write_text(rig_text.replace("rate: 40", "rate: 20"))
    before = set(tmp_path.iterdir())
    result = mm(*command.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert set(tmp_path.iterdir()) == before


def test_eval_prints_one_document_with_every_subset_and_the_baselines(mm):
    result = json.loads(mm("eval", "metaworld", "--episodes", 1, "--json").stdout)
    assert result["metric"] == "success"
    assert len(result["scores"]) == len(result["intervals"]) == 8 + 2
    assert (result["scores"]["all"], result["scores"]["none"]) == (1, 0)
    assert [name for name, trusted in result["trusted"].items() if not trusted] == ["none"]
    assert {"blind", "concat", "concat-dropout"} <= set(result["baselines"])


def parameters(tmp_path, text, *words):
    (tmp_path / "p.yaml").write_text(text)
    return Settings.parse([f"params_file:={tmp_path / 'p.yaml'}", *words])


def test_arguments_win_over_a_parameter_file_which_wins_over_the_defaults(tmp_path):
    text = """
    /**: {ros__parameters: {seed: 4, episodes: 5}}
    mm: {simulator: {ros__parameters: {sensors: [left, wrist]}}}
    /someone_else: {ros__parameters: {gain: 2}}
    """
    settings = parameters(tmp_path, text, "seed:=9")
    assert (settings.seed, settings.episodes, settings.sensors) == (9, 5, "left,wrist")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("/**: {ros__parameters: {sede: 1}}", "No parameter 'sede'"),
        ("seed: 1", "ros__parameters"),
        ("/other: {ros__parameters: {seed: 1}}", "sets nothing"),
    ],
)
def test_a_parameter_file_that_would_do_nothing_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        parameters(tmp_path, text)
