"""An emulated Quest 3 in real Chromium, and the stacks that serve its page."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright
from stacks import NAMESPACES, PATIENCE

from mm_control.nodes.client import Client

IWER = Path(__file__).parent / "vr/node_modules/iwer/build/iwer.min.js"
# A canvas that the CPU draws is quicker than one on an emulated GPU.
FLAGS = ["--disable-quic", "--enable-unsafe-swiftshader", "--disable-accelerated-2d-canvas"]
EMULATION = """
window.device = new IWER.XRDevice(IWER.metaQuest3);
device.installRuntime({forceInstall: true});
window.right = device.controllers.right;
window.frames = (count) => new Promise(function next(resolve) {
  count-- ? requestAnimationFrame(() => next(resolve)) : resolve();
});
// Takes the right hand along path(0 to 1), as an offset from where it is.
window.gesture = async (seconds, path) => {
  const [x, y, z] = right.position.vec3, began = performance.now();
  for (let done = 0; done < 1; await frames(1)) {
    done = Math.min((performance.now() - began) / 1000 / seconds, 1);
    const [dx, dy, dz] = path(done);
    right.position.set(x + dx, y + dy, z + dz);
  }
};
"""


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Live:
    """A running `mm` command with a terminal, and a ROS client in its namespace."""

    def __init__(self, process, client):
        self.process, self.client, self.output = process, client, ""
        self._reports = client.listen("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")
        self.reader = threading.Thread(target=self._read)
        self.reader.start()

    def _read(self):
        for line in self.process.stdout:
            self.output += line

    def until(self, condition):
        assert self.client.wait(PATIENCE, condition), self.output

    def says(self, pattern):
        self.until(lambda: re.search(pattern, self.output))
        return re.search(pattern, self.output)

    def types(self, line):
        print(line, file=self.process.stdin, flush=True)

    @property
    def url(self):
        return self.says(r"Open (\S+) in")[1]

    def report(self, node):
        """The values that a node last put on /diagnostics."""
        own = f"{self.client.namespace}/{node}"

        def entries():
            return [e for _, array in self._reports for e in array.status if e.hardware_id == own]

        self.until(entries)
        return {pair.key: pair.value for pair in entries()[-1].values}


@contextmanager
def started(folder, *words):
    """Runs `mm WORDS`, and then sees that it ends well and leaves no process."""
    namespace = next(NAMESPACES)
    command = [sys.executable, "-m", "mm_control", *words, f"namespace:={namespace}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with (
        Client(namespace) as client,
        subprocess.Popen(command, cwd=folder, text=True, **pipes) as p,
    ):
        live = Live(p, client)
        try:
            yield live
            nodes = Path(f"/proc/{p.pid}/task/{p.pid}/children").read_text().split()
        finally:
            p.send_signal(signal.SIGTERM)
            live.reader.join()
    assert (p.returncode, "Traceback" in live.output) == (0, False), live.output
    assert nodes
    assert not any(os.access(f"/proc/{pid}", os.F_OK) for pid in nodes)


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    assert path, "This needs Chromium, which `make test` installs."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


class Wearer:
    """A person with the page open in a headset."""

    def __init__(self, page):
        self.page, self.do = page, page.evaluate

    @property
    def sees(self):
        return self.page.text_content("#board")

    def press(self, button):
        self.hold(button, 1)
        self.hold(button, 0)

    def hold(self, button, value=1):
        self.do("([b, v]) => (right.updateButtonValue(b, v), frames(3))", [button, value])


@contextmanager
def wearing(browser, url, size=(160, 120)):
    """Enters VR. The window is small, since the CPU draws it."""
    assert IWER.exists(), "Run `npm ci` in test/vr, as `make test` does."
    window = dict(zip(("width", "height"), size, strict=True))
    with browser.new_context(viewport=window, ignore_https_errors=True) as context:
        context.add_init_script(IWER.read_text() + EMULATION)
        page, errors, requests = context.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        page.click("#enter")
        yield Wearer(page)
    assert not errors
    assert all(asked.startswith(url.partition("?")[0]) for asked in requests)
