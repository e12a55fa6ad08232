import pytest
from hypothesis import given
from hypothesis import strategies as st

from mm_perception import documents
from mm_perception.binding import bind
from mm_perception.errors import InputError
from mm_perception.rig import Rig


@pytest.fixture
def edited(tmp_path, rig_text):
    def load(old, new):
        assert old in rig_text
        path = tmp_path / "rig.yaml"
        path.write_text(rig_text.replace(old, new, 1))
        return Rig.load(path)

    return load


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rate:", "rat:", "No key 'rat'. Choose from: rate"),
        ("left: {kind", "left: {max_aeg: 1, kind", "sensors.left: No key 'max_aeg'"),
        ("right:", "left:", "line 6: .*'left' is repeated"),
        ("required: true", "required: true, required: false", "'required' is repeated"),
        ("kind: camera", "kind: camrea", "No sensor kind 'camrea'. Choose from: camera"),
        ("{kind: camera, ", "{", "needs the key `kind`"),
        ("rate: 40", "rate: 0", "rate: .*greater than or equal to 1"),
        ("rate: 40", "rate: .nan", "rate: .*finite"),
        ("rate: 40", "rate: yes", "'rate' takes a number"),
        ("rate: 40", "", "rate: This key is missing"),
        ("left:", "le ft:", "cannot be part of a topic's name"),
        ("left:", "all:", "Rename that sensor"),
        ("low: [-1, -1, -1]", "low: [-1, -1]", "one value for each"),
        ("low: [-1, -1, -1]", "low: [0.5, -1, -1]", "must include 0"),
        ("kind: twist", "kind: twist, topic: /cmd_vel", "a `world` has none"),
        ("world: {name: metaworld, task: pick-place}", "", "Give actions.arm a `topic`"),
        ("kind: twist", "kind: joint_positions", "No `joints` sensor has 'x'"),
        ("low: [-1]", "low: [2]", "reversed"),
        ("actions:", "trust: {never: [[lft]]}\nactions:", "No sensor 'lft'"),
        ("rate: 40", "rate: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("rate: 40", "rate: " + "[" * 5000, "nests more than|not valid YAML"),
        ("rate: 40", "rate: &a [*a]", "nests more than"),
        ("rate: 40", "#" * 300_000, "larger than"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_in_a_rig_is_named(edited, old, new, message):
    with pytest.raises(InputError, match=message):
        edited(old, new)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_rig_saved_on_windows_reads_the_same(tmp_path, rig, rig_text, encoding):
    path = tmp_path / "rig.yaml"
    path.write_text(f"# 20°\n{rig_text}", encoding, newline="\r\n")
    assert Rig.load(path) == rig


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rate: 40", "rate: 20", "the rate is 20"),
        ("pick-place", "push", "the world"),
        ("  left: {kind: camera, size: [64, 64]}\n", "", "the list of sensors"),
        ("[64, 64]", "[32, 32]", "sensors.left.size"),
        ("camera, size: [64, 64]", "vector, names: [a]", "sensors.left.kind"),
        ("required: true", "required: false", "sensors.hand.required"),
        ("twist, names: [x, y, z]", "twist, names: [y, x, z]", "actions.arm.names"),
    ],
)
def test_a_rig_that_does_not_fit_its_bundle_is_refused(edited, rig, old, new, message):
    with pytest.raises(InputError, match=f"does not fit the bundle: {message}"):
        bind(edited(old, new), rig, "It")


def test_binding_restores_the_trained_order_and_keeps_new_limits(edited, rig):
    slow = edited("high: [1, 1, 1]", "high: [0.5, 0.5, 0.5]")
    shuffled = slow.model_copy(
        update={key: dict(reversed(getattr(slow, key).items())) for key in ("sensors", "actions")}
    )
    bound = bind(shuffled, rig, "It")
    assert list(bound.sensors) == list(rig.sensors)
    assert [group.high for group in bound.actions.values()] == [(0.5, 0.5, 0.5), (1,)]


@given(st.data())
def test_a_mangled_rig_loads_or_gives_an_input_error(rig_text, data):
    start = data.draw(st.integers(0, len(rig_text)))
    end = start + data.draw(st.integers(0, 12))
    text = rig_text[:start] + data.draw(st.text("{}[]:,-&*!?<|' \n0a", max_size=6)) + rig_text[end:]
    try:
        result = documents.validate(Rig, documents.parse(text, "rig"), "rig")
    except InputError as error:
        result = str(error)
    assert isinstance(result, Rig) or (result.startswith("rig") and "\n" not in result)


def test_a_streams_password_reaches_neither_a_message_nor_a_bundle():
    camera = {"kind": "camera", "device": "rtsp://me:secret@camera.invalid/live"}
    action = {"kind": "twist", "topic": "/cmd_vel", "names": ["x"], "low": [0], "high": [1]}
    document = {"rate": 10, "sensors": {"a": camera}, "actions": {"base": action}}
    assert "secret" not in Rig(**document).without_secrets().model_dump_json()
    with pytest.raises(InputError, match=r"both on rtsp://camera\.invalid\. "):
        documents.validate(Rig, document | {"sensors": {"a": camera, "b": camera}}, "It")
