"""The console of a real stack, in real Chromium."""

import os
import signal
import socket
import urllib.error
import urllib.request

import numpy as np
import pytest
from headsets import chromium, free_port
from playwright.sync_api import expect
from stacks import PATIENCE, running

from mm_control import graph
from mm_control.console.history import SPAN, History
from mm_control.console.tiles import Tiles
from mm_control.settings import Settings
from mm_perception.bundle import Bundle
from mm_perception.errors import InputError

expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="module")
def served():
    port = free_port()
    with running("bundle:=hyperhot", f"console:={port}") as stack, chromium() as browser:
        stack.until(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
        page = browser.new_page()
        page.goto(f"http://localhost:{port}")
        yield stack, page


def tile(page, name):
    return page.locator(f"article[data-sensor={name}]")


def test_a_sensor_is_drawn_unplugged_spoiled_and_replugged(served):
    _, page = served
    image, sound = tile(page, "image"), tile(page, "sound")
    drawn = (
        "c => c.getContext('2d').getImageData(0, 0, 300, 225).data.some(x => x > 100 && x < 256)"
    )
    for its in image, sound:
        expect(its.locator("canvas")).not_to_have_class("stale")
        expect(its.locator(".state")).to_have_text("ok")
    assert sound.locator("canvas").evaluate(drawn)
    image.get_by_text("Unplug").click()
    expect(image.locator(".state")).to_have_text("missing")
    expect(image.locator(".reason")).to_contain_text("silent")
    expect(sound.locator(".weight")).to_contain_text("100%")
    image.locator("select").select_option("black")
    expect(image.locator(".state")).to_have_text("blank")
    image.get_by_text("Replug").click()
    expect(image.locator(".state")).to_have_text("ok")
    expect(page.locator("#lanes i[data-state=blank]").first).to_be_attached()


def test_it_stops_the_robot_and_cannot_arm_it(served):
    stack, page = served
    page.locator("#stop").click()
    expect(page.locator("#guard .state")).to_have_text("disarmed")
    page.evaluate(
        """() => { const line = new WebSocket(`ws://${location.host}/socket`);
        line.onopen = () => ["arm", "image arm", '{"verb": "arm"}', "image unplug"].forEach(
            (text) => line.send(text)); }"""
    )
    assert stack.status(lambda its: its["sensors"]["image"] == "missing")["guard"] == "disarmed"
    stack.client.plug("image")
    stack.client.arm()


@pytest.mark.parametrize("width", [340, 1400])
def test_it_fits_the_window(served, width):
    _, page = served
    page.set_viewport_size({"width": width, "height": 700})
    expect(page.locator("#stop")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("header", [{"Origin": "http://other.test"}, {"Host": "other.test"}])
def test_other_origins_and_host_names_are_refused(served, header):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="403"):
        opener.open(urllib.request.Request(served[1].url, headers=header))


def test_the_page_says_when_it_is_out_of_date_or_could_not_stop_and_comes_back(served):
    stack, page = served
    stack.until(lambda: stack.client.pid("console"))
    pid = stack.client.pid("console")
    os.kill(pid, signal.SIGSTOP)
    expect(page.locator("#trouble")).to_contain_text("out of date")
    page.locator("#stop").click()
    expect(page.locator("#trouble")).to_contain_text("NOT STOPPED")
    os.kill(pid, signal.SIGKILL)
    expect(page.locator("#trouble")).not_to_contain_text("out of date")
    stack.client.stop()
    expect(page.locator("#trouble")).to_be_empty()


def test_a_port_that_was_asked_for_must_be_free_and_the_usual_one_need_not():
    def ports(*words):
        return [
            p.parameters["ports"]
            for p in graph.plan(Settings.parse(words)).processes
            if not p.vital
        ]

    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="port"):
        ports(f"console:={taken.getsockname()[1]}")
    assert ports()[0][:2] == [8642, 8641]
    assert ports("console:=0") == ports("role:=robot") == []


def test_weights_are_shares_of_the_optional_sensors_that_are_fused(readings):
    tiles = Tiles(Bundle.load("metaworld"))
    looks = {name: tiles.look(name, reading) for name, reading in readings.items()}
    assert looks["left"]["picture"].startswith("data:image/jpeg")
    assert len(looks["hand"]["lines"]) == 4
    weights = tiles.weights(["left", "wrist", "hand"])
    assert (list(weights), sum(weights.values())) == (["left", "wrist"], pytest.approx(1))
    assert tiles.look("left", np.full((64, 64, 3), np.nan)) == {}
    assert tiles.weights(["left", "wrist", "hand"]) == {"wrist": 1}


def test_the_history_keeps_changes_and_forgets_old_ones():
    history = History()
    for now, state, episodes in (0, "ok", 5), (1, "ok", 5), (2, "blank", 7), (SPAN + 3, "ok", 8):
        status = {
            "sensors": {"a": state},
            "guard": None,
            "episodes": episodes,
            "successes": episodes,
        }
        history.note(status, now)
    view = history.view(SPAN + 4)
    assert view["lanes"]["a"] == [(SPAN + 2, "blank"), (1, "ok")]
    assert view["ends"] == [(1, True)]
