"""Real PortAudio on real PulseAudio servers, one for each microphone. A kill is an unplug."""

import array
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from mm_control.nodes.client import Client
from mm_control.supervisor import drivers
from mm_perception.drivers import reader
from mm_perception.drivers.device import DeviceError
from mm_perception.drivers.driver import FAILED, Driver
from mm_perception.drivers.microphone import choose
from mm_perception.kinds.microphone import SAMPLE_RATE
from mm_perception.rig import Rig

PATIENCE = 60
TONES = {"desk": 1000, "desk_far": 400}  # the one name is part of the other


class Server:
    """A sound server whose only source is a tone."""

    def __init__(self, folder, name):
        self.folder, self.tone, self.process = folder / name, TONES[name], None
        self.folder.mkdir()
        self.pcm = f'pcm.{name} {{ type pulse server "unix:{self.folder}/socket" }}\n'

    def start(self):
        modules = [
            f"module-sine-source rate=48000 frequency={self.tone}",
            f"module-native-protocol-unix auth-anonymous=1 socket={self.folder}/socket",
        ]
        command = ["pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm"]
        command += ["--realtime=no", "--high-priority=no", *(f"--load={x}" for x in modules)]
        environment = {"PATH": os.environ["PATH"], "HOME": self.folder}
        environment["XDG_RUNTIME_DIR"] = self.folder
        self.process = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


@pytest.fixture
def servers(monkeypatch):
    """ALSA sees these servers, and none of this machine's own devices."""
    if not shutil.which("pulseaudio"):
        pytest.skip("needs pulseaudio and libasound2-plugins, which `make test` installs")
    with tempfile.TemporaryDirectory() as name:  # pytest's folders are too long for a socket
        folder = Path(name)
        servers = [Server(folder, name) for name in TONES]
        # PortAudio 19.6 aborts if every entry opens, which no stock configuration's do.
        entries = [*(server.pcm for server in servers), "pcm.absent { type hw card 31 }"]
        (folder / "alsa.conf").write_text("".join(entries))
        (folder / "client.conf").write_text("autospawn = no\n")
        monkeypatch.setenv("ALSA_CONFIG_PATH", str(folder / "alsa.conf"))
        monkeypatch.setenv("PULSE_CLIENTCONFIG", str(folder / "client.conf"))
        monkeypatch.setenv("PULSE_COOKIE", str(folder / "cookie"))
        yield servers
        for server in servers:
            server.kill()


def rig_of(device, **keys):
    sensors = {"mic": {"kind": "microphone", "device": device, **keys}}
    base = {"kind": "twist", "topic": "/cmd_vel", "names": ["x"], "low": [-1], "high": [1]}
    return Rig.model_validate({"rate": 30, "sensors": sensors, "actions": {"base": base}})


def driving(device, **keys):
    return closing(Driver(rig_of(device, **keys), "mic"))


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


def pitch(window):
    return np.abs(np.fft.rfft(window)).argmax() * SAMPLE_RATE / len(window)


def heard(driver):
    """The pitch of the next window, as the model would get it."""
    decode = rig_of("any").sensors["mic"].decoder()
    driver.take(0)
    while True:
        for capture in until(lambda: driver.take(1)):
            samples, channels = array.array("f", capture.reading.ravel()), capture.reading.shape[1]
            message = SimpleNamespace(samples=samples, channels=channels, **capture.fields)
            if (window := decode(message, capture.time)) is not None:
                return pytest.approx(pitch(window), abs=8)


@pytest.mark.realtime
def test_f9_a_replugged_microphone_is_found_by_name_while_another_streams_on(servers):
    near, far = servers
    with driving("desk_far") as other:
        until(lambda: "No microphone 'desk_far'" in other.status.trouble)
        near.start()
        with driving("desk") as driver:
            assert heard(driver) == near.tone
            far.start()
            assert heard(other) == far.tone
            opens = other.status.opens
            for _ in range(2):
                near.kill()
                until(lambda: "No microphone 'desk'" in driver.status.trouble)
                assert "Free inputs here: 'desk_far'" in driver.status.trouble
                assert heard(other) == far.tone
                near.start()
                assert heard(driver) == near.tone
            assert other.status.opens == opens


@pytest.mark.parametrize(("rate", "channels"), [(44_100, 1), (48_000, 2)])
@pytest.mark.realtime
def test_f10_a_tone_keeps_its_pitch_at_the_rate_and_channels_of_the_device(servers, rate, channels):
    servers[0].start()
    with driving("desk", sample_rate=rate, channels=channels) as driver:
        assert heard(driver) == 1000
        assert driver.status.granted == {
            "device": "desk",
            "sample_rate": rate,
            "channels": channels,
        }


@pytest.fixture
def rigid(monkeypatch):
    """What no sound server is: a device with only 48 kHz stereo, which overflows once."""

    class Stream:
        stopped = False

        def __init__(self, rate, _block, _index, channels, *_):
            if (rate, channels) != (48_000, 2):
                raise OSError("Invalid sample rate")
            self.overflows = [False, True, False]

        def read(self, count):
            if not self.overflows:
                raise OSError("Unplugged")
            return np.zeros((count, 2), np.float32), self.overflows.pop()

        def close(self, **_):
            pass

    device = {"name": "USB", "index": 0, "max_input_channels": 2, "default_samplerate": 44_100}
    library = SimpleNamespace(InputStream=Stream, PortAudioError=OSError)
    library.query_devices, library._terminate, library._initialize = lambda: [device], list, list
    monkeypatch.setitem(sys.modules, "sounddevice", library)
    events = []
    asked = {"kind": "microphone", "device": "USB", "sample_rate": 16_000, "tick_rate": 30}
    reader.attempt(asked, lambda _event, *_, **fields: events.append(fields))
    return events


def test_f10_settings_that_the_device_refuses_give_way_to_those_it_offers(rigid):
    assert rigid[0]["granted"] == {"device": "USB", "sample_rate": 48_000, "channels": 2}
    assert "`sample_rate: 16000`, but the device gives 48000" in rigid[0]["warnings"][0]


def test_f11_the_devices_own_overflow_is_passed_on_and_ends_nothing(rigid):
    assert [event["overflowed"] for event in rigid[1:-1]] == [False, True, False]


def test_f11_overflows_are_counted_and_capture_goes_on(servers):
    servers[0].start()
    with driving("desk") as driver:
        heard(driver)
        before = driver.status.overflows
        until(lambda: driver.status.overflows > before + 2)  # since nobody takes the sound
        assert heard(driver) == 1000


def test_f4_a_sound_server_that_hangs_is_given_up_and_found_again(servers):
    servers[0].start()
    with closing(Driver(rig_of("desk"), "mic", to_read=0.5)) as driver:
        heard(driver)
        servers[0].process.send_signal(signal.SIGSTOP)
        until(lambda: driver.status.state == FAILED)
        servers[0].process.send_signal(signal.SIGCONT)
        assert heard(driver) == 1000


@pytest.mark.realtime
def test_the_node_publishes_sound_that_the_rig_decodes(servers):
    servers[0].start()
    rig, namespace = rig_of("desk"), f"microphone_{os.getpid()}"
    with drivers(rig, namespace), Client(namespace) as client:
        messages = client.listen(rig.topic("mic"), "mm_msgs/msg/Audio")
        assert client.wait(PATIENCE, lambda: len(messages) > 20)
    decode = rig.sensors["mic"].decoder()
    windows = [decode(message, 0) for _, message in messages]
    assert pitch(windows[-1]) == pytest.approx(1000, abs=8)


def listed(*names):
    return [{"name": name, "index": i, "max_input_channels": 1} for i, name in enumerate(names)]


def test_a_name_that_fits_several_microphones_is_refused():
    with pytest.raises(DeviceError, match="fits several microphones: 'USB A', 'USB B'"):
        choose(listed("USB A", "USB B"), "usb")


@pytest.mark.parametrize("wanted", ["USB", 0])
def test_f9_a_microphone_is_followed_to_a_new_card_number_and_never_replaced(wanted):
    last = choose(listed("USB Lavalier (hw:1,0)"), wanted)["name"]
    assert (
        choose(listed("USB Webcam (hw:1,0)", "USB Lavalier (hw:2,0)"), wanted, last)["index"] == 1
    )
    with pytest.raises(DeviceError, match="No microphone 'USB Lavalier"):
        choose(listed("USB Webcam (hw:1,0)"), wanted, last)
