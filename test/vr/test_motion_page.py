"""`mm motion live` with a person in an emulated headset."""

import math
import os
import signal

import pytest
from headsets import free_port, started, wearing

from mm_control.nodes.page import FILES
from mm_perception.drivers.tracking import pose_of
from mm_perception.errors import InputError
from mm_perception.motion import Library

pytestmark = pytest.mark.realtime

WAVE = "gesture(1, t => [0.3 * Math.sin(2 * Math.PI * t), 0.4 * Math.sin(Math.PI * t), 0])"
MARKUP = "<img src=x onerror='window.hurt=1'> $(x) {0} %s"
HALF = math.sqrt(0.5)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("live")


@pytest.fixture(scope="module")
def live(folder):
    with started(folder, "motion", "live", f"vr_port:={free_port()}") as live:
        live.motions = live.client.listen("motion", "mm_msgs/msg/Motion")
        live.hand = live.client.listen("sensors/right_hand", "geometry_msgs/msg/PoseStamped")
        yield live


@pytest.fixture(scope="module")
def wearer(browser, live):
    with wearing(browser, live.url) as wearer:
        live.until(lambda: live.hand and "right hand" in wearer.sees)
        yield wearer


def waves(live, wearer):
    """A busy machine can tear a motion, and a person would then make it again."""
    before = len(live.motions)
    for _ in range(10):
        wearer.do(WAVE)
        if live.client.wait(10, lambda: len(live.motions) > before):
            break
    assert len(live.motions) > before, live.output
    motion = live.motions[-1][1]
    live.until(lambda: f"Motion {motion.number} " in wearer.sees)
    return motion


def learnt(live, name):
    live.until(lambda: (live.motions[-1][1].name, live.motions[-1][1].taught) == (name, True))


def test_a_new_motion_is_asked_about_named_corrected_and_recognised(live, wearer, folder):
    library, first = Library.open(folder / "motions.db"), waves(live, wearer)
    assert (first.name, first.taught) == ("", False)
    assert "What is its name?" in wearer.sees
    live.says("is new. What is its name?")
    wearer.press("a-button")
    learnt(live, "concept 1")
    live.types(f"{first.number}: wvae")
    learnt(live, "wvae")
    live.client.name_motion("wave")
    learnt(live, "wave")
    wearer.do(
        "name => { const f = document.forms[0]; f[0].value = name; f.requestSubmit() }", MARKUP
    )
    learnt(live, MARKUP)
    assert library.counts() == {MARKUP: 1}

    live.until(lambda: MARKUP in wearer.sees and MARKUP in wearer.page.text_content("form"))
    assert wearer.do("[window.hurt, document.images.length]") == [None, 0]
    live.types("\x1b[2J")
    live.says("control character")
    assert "\x1b[2J" not in live.output
    with pytest.raises(InputError, match="not kept"):
        live.client.name_motion("wave", 999)

    os.kill(pid := int(live.report("motion")["pid"]), signal.SIGKILL)
    live.until(lambda: int(live.report("motion")["pid"]) != pid)
    live.until(lambda: live.report("motion")["tracked"].count(",") == 2)
    again = waves(live, wearer)
    assert (again.ranking, again.taught) == ([MARKUP], False)
    assert again.number > first.number


def test_f26_the_headset_has_ros_axes(live, wearer):
    wearer.do(f"right.position.set(-0.2, 1, -0.3), right.quaternion.set(0, {HALF}, 0, {HALF}), 0")
    # The emulator's grip sits at an offset from the controller, as a real one does.
    live.until(lambda: pose_of(live.hand[-1][1])[:3] == pytest.approx([0.3, 0.2, 1], abs=0.06))
    head = live.client.listen("sensors/head", "geometry_msgs/msg/PoseStamped")
    wearer.do(f"device.position.set(-2, 1, -3), device.quaternion.set(0, {HALF}, 0, {HALF}), 0")
    expected = pytest.approx([3, 2, 1, 0, 0, HALF, HALF], abs=1e-5)
    live.until(lambda: head and pose_of(head[-1][1]) == expected)


GUESSING = """guessed => {
  const flag = {get: () => guessed, configurable: true};
  Object.defineProperty(XRPose.prototype, "emulatedPosition", flag);
  return frames(3);
}"""


@pytest.mark.parametrize(
    ("lose", "restore"),
    [
        ("right.connected = false", "right.connected = true"),
        (
            "device.updateVisibilityState('visible-blurred')",
            "device.updateVisibilityState('visible')",
        ),
        (f"({GUESSING})(false).then(() => ({GUESSING})(true))", f"({GUESSING})(false)"),
    ],
    ids=["missing", "blurred", "flagged"],
)
def test_f25_a_lost_controller_is_not_published(live, wearer, lose, restore):
    wearer.do(lose)
    live.until(lambda: "right hand" not in wearer.sees)
    wearer.do(restore)
    live.until(lambda: "right hand" in wearer.sees)


def test_f27_an_insecure_page_says_why_and_what_to_do(browser):
    def as_a_plain_proxy_would(route):
        route.fulfill(path=FILES / (route.request.url.rpartition("/")[2] or "index.html"))

    with browser.new_context() as context:
        context.route("**/*", as_a_plain_proxy_would)
        context.route_web_socket("**/*", lambda _: None)
        page = context.new_page()
        page.goto("http://robot.test/")
        page.wait_for_selector("#insecure", state="visible")
        assert all(x in page.inner_text("#insecure") for x in ("secure", "adb reverse", "HTTPS"))
        assert page.is_disabled("#enter")
