"""`mm teleop` with a scripted hand in an emulated headset."""

import numpy as np
import pytest
import yaml
from headsets import free_port, started, wearing

import mm_sim
from mm_control.learn import training
from mm_control.recipe import Recipe
from mm_perception.data import stepped
from mm_perception.data.episodes import Episodes
from mm_perception.rig import Rig

pytestmark = pytest.mark.realtime

ROBOT = """
rate: 10
sensors: {speed: {kind: vector, topic: /teleoperated/speed}}
actions:
  base: {kind: twist, topic: /teleoperated/cmd_vel, names: [x, yaw], low: [-1, -1], high: [1, 1]}
"""
TINY = ["policy.steps=4", "policy.batch=8", "evidence.episodes=1"]
RED_PIXELS = """() => {
  const {data} = board.getContext("2d").getImageData(0, 84, 960, 400);
  let count = 0;
  for (let at = 0; at < data.length; at += 4) count += data[at] > 2 * data[at + 2] + 20;
  return count;
}"""


def pushes(wearer, forward=0.0, right=0.0, up=0.0, trigger=0):
    """Move the controller a little. A busy machine stops the robot, and a person grips anew."""
    if "Moving" not in wearer.sees:
        wearer.hold("squeeze", 0)
        wearer.hold("trigger", 0)
        wearer.hold("squeeze")
    wearer.hold("trigger", trigger)
    wearer.do(f"gesture(0.05, t => [{right} * t, {up} * t, {-forward} * t])")


def test_a_scripted_hand_does_the_task_and_training_learns_from_its_recording(
    browser, tmp_path, rig_text
):
    document = yaml.safe_load(rig_text.replace("pick-place", "reach"))
    del document["sensors"]["right"], document["sensors"]["wrist"]
    (tmp_path / "rig.yaml").write_text(yaml.safe_dump(document, sort_keys=False))
    rig, words = Rig.load(tmp_path / "rig.yaml"), ["rig:=rig.yaml", f"vr_port:={free_port()}"]
    with (
        started(tmp_path, "teleop", *words) as live,
        mm_sim.make(rig) as twin,
        wearing(browser, live.url) as wearer,
    ):
        steps = live.client.listen("world_step", "mm_msgs/msg/WorldStep")
        hand = live.client.listen("sensors/hand", "mm_msgs/msg/Vector")
        live.until(lambda: len(steps) > 3 and hand and "Hold the grip" in wearer.sees)
        assert {step.step for _, step in steps} == {0}  # the world waits for the person
        live.until(lambda: wearer.do(RED_PIXELS) > 100)  # the camera shows the red arm
        live.says("All sensors heard")

        def records():
            wearer.press("a-button")
            return live.client.wait(10, lambda: "● episode" in wearer.sees)

        live.until(records)
        goals = {}

        def reaches():
            live.client.wait(0.1)
            if (seed := steps[-1][1].seed) not in goals:
                twin.reset(seed=seed)
                goals[seed] = twin.privileged_state()[3:6]
            x, y, z = (0.5 * (goals[seed] - hand[-1][1].data[:3])).clip(-0.04, 0.04)
            pushes(wearer, forward=y, right=x, up=z, trigger=1)
            return sum(step.step for _, step in steps if step.success) > 30  # enough to train on

        assert live.client.wait(120, reaches), live.output
    assert "Kept recordings/episode_" in live.output

    episodes = Episodes.load(stepped.replay(tmp_path / "recordings", rig, tmp_path)[:1], ["hand"])
    applied = {tuple(np.float32(step.applied)) for _, step in steps}
    assert {*map(tuple, episodes.actions)} <= applied
    assert episodes.actions[-1, 3] == 1
    assert episodes.readings["hand"][-1, 3] < 0.7 < episodes.readings["hand"][0, 3]

    recipe = Recipe.load("metaworld", [f"rig={tmp_path}/rig.yaml", *TINY], tmp_path / "recordings")
    bundle = training.train(recipe, tmp_path / "bundle")
    assert bundle.evidence.metric == "success"
    assert bundle.recipe["data"]["path"].endswith("recordings")


def test_a_robot_starts_disarmed_obeys_the_person_alone_and_stops_when_the_page_goes(
    browser, tmp_path
):
    (tmp_path / "rig.yaml").write_text(ROBOT)
    # 127.1 is loopback under a name that mm does not know, so this is by TLS and a token.
    words = ["rig:=rig.yaml", "vr_host:=127.1", f"vr_port:={free_port()}"]
    with started(tmp_path, "teleop", *words) as live:
        twists = live.client.listen("/teleoperated/cmd_vel", "geometry_msgs/msg/Twist")
        states = live.client.listen("guard_state", "mm_msgs/msg/GuardState")

        def drives():
            if "Disarmed" in wearer.sees:
                wearer.press("thumbstick")
            twists.clear()
            pushes(wearer, forward=0.03)
            return live.client.wait(0.3, lambda: any(twist.linear.x > 0 for _, twist in twists))

        def stops():
            return twists and not twists[-1][1].linear.x and states[-1][1].state != "armed"

        assert "?token=" in live.url
        with wearing(browser, live.url.replace("https://127.1", "https://127.0.0.1")) as wearer:
            live.until(lambda: states and "Disarmed" in wearer.sees)
            pushes(wearer, forward=0.03)
            live.client.wait(0.2)
            assert not twists
            live.until(lambda: live.client.node.count_subscribers("teleop_action"))
            assert not live.client.node.count_subscribers("action")
            live.until(drives)
            wearer.hold("squeeze", 0)
            live.until(stops)
            live.until(drives)
        live.until(stops)
        live.until(lambda: states[-1][1].state == "disarmed")
