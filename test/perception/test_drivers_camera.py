"""Real OpenCV on real video files and a real MJPEG stream. Only V4L2 itself is imitated."""

import base64
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import numpy as np
import pytest

from mm_control.nodes.client import Client
from mm_perception.drivers import camera, reader
from mm_perception.drivers.device import shown
from mm_perception.drivers.driver import FAILED, Driver
from mm_perception.errors import InputError
from mm_perception.nodes.stack_node import ERROR
from mm_perception.rig import Rig
from mm_perception.session import Session

PATIENCE = 60
PASSWORD = "hunter2"
RED, BLUE = 0, 2


def rig_of(**devices):
    sensors = {name: {"kind": "camera", "device": str(device)} for name, device in devices.items()}
    base = {"kind": "twist", "topic": "/cmd_vel", "names": ["x"], "low": [-1], "high": [1]}
    return Rig.model_validate({"rate": 30, "sensors": sensors, "actions": {"base": base}})


def driving(device, **patience):
    return closing(Driver(rig_of(front=device), "front", **patience))


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


def fresh(driver):
    driver.take(0)
    return until(lambda: driver.take(1))[0]


def colour(picture):
    return picture.mean((0, 1)).argmax()


def video(path, channel, frames=10):
    picture = np.zeros((48, 64, 3), np.uint8)
    picture[..., 2 - channel] = 200
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 30, (64, 48))
    for _ in range(frames):
        writer.write(picture)
    writer.release()
    return path


def readers(parent):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_child = f"PPid:\t{parent}\n" in (process / "status").read_text()
            if is_child and b"drivers.reader" in (process / "cmdline").read_bytes():
                found.append(int(process.name))
    return found


class Stream(ThreadingHTTPServer):
    """A network camera at 30 Hz. Each picture shows its number as 16 black or white bars."""

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Viewer)
        self.url = f"http://admin:{PASSWORD}@127.0.0.1:{self.server_port}/video"
        self.sent, self.hung, self.off = [], False, False
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.off = True
        self.shutdown()
        self.server_close()


class Viewer(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        secret = base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
        if self.headers["Authorization"] != f"Basic {secret}":
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()
            return
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        stream, hung = self.server, False
        with suppress(OSError):
            while not stream.off:
                time.sleep(1 / 30)
                if hung := hung or stream.hung:  # this connection never recovers
                    continue
                bars = (len(stream.sent) >> np.arange(16) & 1).astype(np.uint8) * 255
                jpeg = cv2.imencode(".jpg", np.tile(bars.repeat(40), (480, 1)))[1].tobytes()
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                stream.sent.append(time.monotonic())
                self.wfile.write(head.encode() + jpeg + b"\r\n")


def number(picture):
    return int((picture[0, 20::40, 0] > 127) @ 2 ** np.arange(16))


@contextmanager
def node(folder, device):
    Session(folder).keep_rig(rig_of(front=device))
    namespace = f"driver_{os.getpid()}_{time.monotonic_ns()}"
    command = [sys.executable, "-P", "-m", "mm_perception.nodes.driver", "--ros-args"]
    command += ["-r", f"__ns:=/{namespace}", "-r", "__node:=front_driver", "-p", "sensor:=front"]
    command += ["-p", f"session:={folder}", "--disable-external-lib-logs"]
    with (
        (folder / "log").open("w") as log,
        Client(namespace) as client,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
    ):
        reports = client.listen("status", "diagnostic_msgs/msg/DiagnosticArray")

        def says(words, level=None):
            reports.clear()

            def fitting():
                firsts = (array.status[0] for _, array in reports)
                return [
                    its for its in firsts if words in its.message and level in (None, its.level)
                ]

            assert client.wait(PATIENCE, fitting)
            return fitting()[0]

        try:
            yield process, client, says
        finally:
            process.terminate()


def test_f1_a_camera_absent_at_the_start_and_removed_20_times_returns_on_its_topic(tmp_path):
    link, file = tmp_path / "by-id", video(tmp_path / "red.avi", RED)
    with node(tmp_path, link) as (process, client, says):
        pictures = client.listen("sensors/front/image_raw", "sensor_msgs/msg/Image")
        assert says("Plug the camera in").name.endswith("front_driver")
        for _ in range(20):
            link.symlink_to(file)
            pictures.clear()
            assert client.wait(PATIENCE, lambda: pictures)
            picture = rig_of(front=link).sensors["front"].decode(pictures[0][1])
            assert colour(picture) == RED
            link.unlink()
            says("", level=ERROR)
        assert process.poll() is None
    assert "resolution [64, 48], format MJPG" in (tmp_path / "log").read_text()


def test_f2_f3_each_sensor_keeps_its_camera_when_the_indices_are_swapped(tmp_path):
    first, second = video(tmp_path / "video0.avi", RED), video(tmp_path / "video1.avi", BLUE)
    red, blue = tmp_path / "usb-red", tmp_path / "usb-blue"
    red.symlink_to(first)
    blue.symlink_to(second)
    with driving(red) as front, driving(blue) as wrist:
        assert [colour(fresh(driver).reading) for driver in (front, wrist)] == [RED, BLUE]
        red.unlink()
        blue.unlink()
        until(lambda: front.status.state == wrist.status.state == FAILED)
        red.symlink_to(video(second, RED))
        blue.symlink_to(video(first, BLUE))
        assert [colour(fresh(driver).reading) for driver in (front, wrist)] == [RED, BLUE]
        assert front.status.granted["device"] == str(second)


def test_f3_two_sensors_on_one_device_are_refused(tmp_path):
    (tmp_path / "by-id").symlink_to("/dev/video7")
    with pytest.raises(ValueError, match="front and wrist are both on /dev/video7"):
        rig_of(front=7, wrist=tmp_path / "by-id")


def test_f4_hung_reads_are_replaced_and_leave_nothing_behind():
    with Stream() as stream, driving(stream.url, to_read=0.3) as driver:
        fresh(driver)
        seen = set()
        for _ in range(3):
            (pid,) = until(lambda: readers(os.getpid()))
            seen.add(pid)
            stream.hung = True
            until(lambda: "hung" in driver.status.trouble)
            stream.hung = False
            fresh(driver)
            assert not Path(f"/proc/{pid}").exists()
        assert len(seen) == 3 <= driver.status.hangs
    until(lambda: not readers(os.getpid()))


@pytest.mark.realtime
def test_f4_a_device_that_hangs_as_it_opens_is_tried_again(tmp_path):
    os.mkfifo(path := tmp_path / "camera.avi")
    with driving(path, to_open=2) as driver:
        until(lambda: "does not answer" in driver.status.trouble)
        video(tmp_path / "red.avi", RED).replace(path)
        assert colour(fresh(driver).reading) == RED


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_f4_a_signal_in_a_hung_read_ends_the_node_and_its_reader(tmp_path, ending):
    with Stream() as stream, node(tmp_path, stream.url) as (process, _, says):
        report = says("delivering")
        (pid,) = readers(process.pid)
        assert PASSWORD not in Path(f"/proc/{pid}/cmdline").read_text()
        os.kill(pid, signal.SIGSTOP)
        process.send_signal(ending)
        assert process.wait(PATIENCE) == (0 if ending == signal.SIGINT else -ending)

        def has_ended():
            with suppress(OSError):
                return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()
            return True

        until(has_ended)
    assert PASSWORD not in (tmp_path / "log").read_text() + str(report)


@pytest.mark.realtime
def test_f5_a_slow_consumer_gets_the_newest_picture():
    with Stream() as stream, driving(stream.url) as driver:
        fresh(driver)
        behind = []
        for _ in range(8):
            time.sleep(0.2)
            (capture,) = until(lambda: driver.take(1))
            behind.append(len(stream.sent) - 1 - number(capture.reading))
    assert np.median(behind) <= 1  # so under two periods old


def test_a_stream_returns_after_its_server_is_restarted_or_its_reader_crashes():
    with ExitStack() as later:
        with Stream() as stream:
            driver = later.enter_context(driving(stream.url))
            fresh(driver)
        until(lambda: "Cannot open the stream http://127.0.0.1" in driver.status.trouble)
        assert PASSWORD not in repr(driver.status)
        later.enter_context(Stream(stream.server_port))
        assert fresh(driver).reading.shape == (480, 640, 3)
        os.kill(readers(os.getpid())[0], signal.SIGKILL)
        until(lambda: "died" in driver.status.trouble)
        assert fresh(driver).reading.shape == (480, 640, 3)


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://me:hunter2@cam.local/live",
        "rtsp://me:x@hunter2/y@cam.local/live",
        "rtsp://me:hunter2#@cam.local/live",
        "http://cam.local?user=me&pwd=hunter2",
        "rtsp://cam.local/user=me_password=hunter2_channel=1",
    ],
)
def test_a_password_is_hidden_wherever_the_url_has_it(url):
    assert PASSWORD not in shown(url)


def test_a_file_plays_no_faster_than_its_rate_and_starts_again(tmp_path):
    with closing(camera.OpenCamera({"device": video(tmp_path / "a.avi", RED, 4)})) as device:
        start = time.monotonic()
        assert [colour(device.read()) for _ in range(10)] == [RED] * 10
    assert time.monotonic() - start >= 9 / 30


def events(**asked):
    sent = {}
    reader.attempt({"kind": "camera"} | asked, lambda event, *_, **its: sent.update({event: its}))
    return sent


def test_a_file_that_is_no_video_is_named(tmp_path):
    (tmp_path / "notes.mp4").write_text("no video")
    assert "notes.mp4 is no video" in events(device=tmp_path / "notes.mp4")["failed"]["trouble"]


def test_a_sensor_without_a_device_has_no_driver(rig):
    with pytest.raises(InputError, match="has no `device`"):
        Driver(rig, next(iter(rig.sensors)))


@pytest.fixture
def starved(monkeypatch):
    """A V4L2 camera of up to 640x480 on a full USB bus: it opens, and then every read fails."""

    class Capture:
        def __init__(self, _, backend):
            assert backend == cv2.CAP_V4L2
            self.values = {cv2.CAP_PROP_FOURCC: cv2.VideoWriter.fourcc(*"YUYV")}
            self.isOpened, self.read, self.release = lambda: True, lambda: (False, None), list

        def set(self, key, value):
            most = {cv2.CAP_PROP_FRAME_WIDTH: 640, cv2.CAP_PROP_FRAME_HEIGHT: 480}
            self.values[key] = min(value, most.get(key, value))

        def get(self, key):
            return self.values.get(key, 0)

    monkeypatch.setattr(cv2, "VideoCapture", Capture)


@pytest.mark.usefixtures("starved")
def test_f8_settings_are_asked_for_and_a_camera_without_pictures_gets_a_bandwidth_hint():
    sent = events(device=os.devnull, resolution=[1280, 720], format="H264", rate=15)
    granted = {"device": os.devnull, "resolution": [640, 480], "format": "H264", "rate": 15}
    assert sent["opened"]["granted"] == granted
    (warning,) = sent["opened"]["warnings"]
    assert "`resolution: [1280, 720]`, but the device gives [640, 480]" in warning
    assert "out of bandwidth" in sent["failed"]["trouble"]
    assert events(device=os.devnull)["opened"]["granted"]["format"] == "MJPG"


@pytest.mark.usefixtures("starved")
def test_f3_a_bare_index_draws_a_warning(monkeypatch):
    monkeypatch.setattr(camera, "Path", lambda name: Path(name.replace("video7", "null")))
    (warning,) = events(device=7)["opened"]["warnings"]
    assert "/dev/v4l/by-id" in warning
