"""Recordings of a simulated world."""

import pytest
from mm_msgs.msg import Vector, WorldStep
from rclpy.serialization import serialize_message

from mm_perception.data import stepped
from mm_perception.data.bag_writer import BagWriter
from mm_perception.data.episodes import Episodes
from mm_perception.errors import InputError


@pytest.fixture
def replayed(tmp_path, rig):
    """Records episodes of five steps, each with a pause, that end as told; None is unfinished."""

    def replay(endings, topic="/mm/world_step"):
        (tmp_path / "bag").mkdir()
        bag, stamp = BagWriter(tmp_path / "bag"), 0
        for seed, success in enumerate(endings):
            for step in 0, 0, 1, 2, 2, 2, 3, 4, 5:
                ended, stamp = step == 5 and success is not None, stamp + 1
                said = WorldStep(seed=seed, step=step, applied=[step / 10] * 4, ended=ended)
                said.success, hand = ended and success, Vector(data=[seed, step, 0.0, 0.0])
                for name, message in ("/mm/sensors/hand", hand), (topic, said):
                    message.header.stamp.sec = stamp
                    kind = f"mm_msgs/msg/{type(message).__name__}"
                    bag.write(stamp * 10**9, name, kind, serialize_message(message))
        bag.close()
        blind = rig.model_copy(update={"sensors": {"hand": rig.sensors["hand"]}})
        return Episodes.load(stepped.replay(tmp_path / "bag", blind, tmp_path), ["hand"])

    return replay


def test_each_reading_gets_the_action_that_followed_it_without_pauses_or_failures(replayed, capsys):
    episodes = replayed([True, False, True, True, True, None])
    kept = [[seed, step] for seed in (0, 2, 3, 4, 5) for step in range(5)]
    assert episodes.readings["hand"][:, :2].tolist() == kept
    assert episodes.ticks.tolist() == [*range(5)] * 5
    assert episodes.actions[:, 0] == pytest.approx((episodes.ticks + 1) / 10)
    assert episodes.sent[:, 0] == pytest.approx(episodes.ticks / 10)
    assert "ran out of time (1 in all)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("topic", "message"), [("/mm/world_step", "ran out of time"), ("/other", "world's steps")]
)
def test_a_recording_with_nothing_to_learn_from_says_why(replayed, topic, message):
    with pytest.raises(InputError, match=message):
        replayed([False], topic)
