"""Times the live graph from outside: start, unplugging, kills, memory and success.

    .venv/bin/python benchmarks/live_graph.py [--episodes 200] [--trials 10]

Run it on an idle machine. Times are taken where this process hears the messages.
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from mm_control.arguments import CONSOLE_PORT
from mm_control.nodes.client import Client
from mm_control.own_stack import running_stack
from mm_control.tables import table
from mm_perception.bundle import Bundle
from mm_perception.nodes.stack_node import nanoseconds

PATIENCE = 20.0  # seconds
VICTIMS = ("simulator", "perception", "guard")  # control shares perception's process
# Takes all that a page is sent. A browser's own work is not the stack's.
VISITOR = """
import asyncio, sys, aiohttp
async def visit():
    async with aiohttp.ClientSession() as session:
        async for _ in await session.ws_connect(f"ws://localhost:{sys.argv[1]}/socket"):
            pass
asyncio.run(visit())
"""

Heard = list[tuple[float, Any]]
Figures = dict[str, list[float]]


def first_after(heard: Heard, since: float, wanted: Any, client: Client) -> float:
    """When the first message after `since` that is `wanted` came. Waits for it."""
    index = next((i + 1 for i in reversed(range(len(heard))) if heard[i][0] <= since), 0)
    while client.wait(PATIENCE, lambda: len(heard) > index):  # noqa: B023
        if wanted(heard[index][1]):
            return heard[index][0]
        index += 1
        if time.monotonic() > since + PATIENCE:
            break
    raise TimeoutError("The stack did not answer.")


def in_motion(commands: Heard, client: Client) -> None:
    """Wait until the policy is in charge, and then for a random part of a tick."""
    first_after(commands, time.monotonic(), lambda command: not command.stop, client)
    client.wait(random.uniform(0.5, 0.6))


def time_starts(trials: int) -> Figures:
    """From the `mm run` command to the policy's first command."""
    times = []
    for _ in range(trials):
        began = time.monotonic()
        with running_stack() as client:
            commands = client.listen("command", "mm_msgs/msg/Command")
            times.append(first_after(commands, began, lambda c: not c.stop, client) - began)
    return {"start to first command, s": times}


def time_unplugging(trials: int, rate: float) -> Figures:
    """From a camera's last picture to the first latent without it, and the ticks around that."""
    leaving, lost, gaps = [], [], []
    with running_stack() as client:
        commands = client.listen("command", "mm_msgs/msg/Command")
        latents = client.listen("latent", "mm_msgs/msg/Latent")
        steps = client.listen("world_step", "mm_msgs/msg/WorldStep")
        pictures = client.listen("sensors/left/image_raw", "sensor_msgs/msg/Image")
        client.wait(PATIENCE, lambda: latents and steps and pictures)
        for _ in range(trials):
            in_motion(commands, client)
            asked = time.monotonic()
            client.plug("left", plugged=False)
            left = first_after(latents, asked, lambda latent: "left" not in latent.used, client)
            client.wait(1)
            leaving.append(left - pictures[-1][0])
            ticks = [(at, latent) for at, latent in latents if at > asked - 0.2]
            answered = {nanoseconds(latent.header.stamp) for _, latent in ticks}
            sent = [
                s for at, s in steps if asked - 0.1 < at < ticks[-1][0] - 2 / rate and not s.ended
            ]
            lost.append(float(sum(nanoseconds(s.header.stamp) not in answered for s in sent)))
            gaps.append(max(b[0] - a[0] for a, b in pairwise(ticks)))
            client.plug("left")
    return {
        "silent camera leaves the fusion, s": leaving,
        "  steps of the world with no tick": lost,
        "  longest time between ticks, s": gaps,
    }


def time_faults(trials: int) -> Figures:
    """From a signal to the guard's stop, and from a kill to the policy's next command."""
    figures: Figures = {}
    with running_stack() as client:
        commands = client.listen("command", "mm_msgs/msg/Command")
        for node in VICTIMS:
            for number in (signal.SIGKILL, signal.SIGSTOP)[: 1 if node == "guard" else 2]:
                for _ in range(trials):
                    client.wait(PATIENCE, lambda: not client.status()["silent"])
                    in_motion(commands, client)
                    pid = client.status()["pids"][node]
                    client.wait(random.uniform(0, 0.1))
                    os.kill(pid, number)
                    began = time.monotonic()
                    if node != "guard":
                        stop = first_after(commands, began, lambda c: c.stop, client) - began
                        figures.setdefault(f"{number.name} {node}: stop, s", []).append(stop)
                    client.wait(0.3)
                    if number == signal.SIGSTOP:
                        os.kill(pid, signal.SIGCONT)
                        continue
                    back = first_after(commands, began + 0.3, lambda c: not c.stop, client) - began
                    figures.setdefault(f"SIGKILL {node}: moving again, s", []).append(back)
    return figures


def score(episodes: int, *arguments: str) -> Figures:
    """Success in real time on the episodes that `mm eval` plays, with memory and latency."""
    with running_stack(*arguments) as client:
        commands = client.listen("command", "mm_msgs/msg/Command")
        first_after(commands, time.monotonic(), lambda command: not command.stop, client)
        status = client.status()
        while status["episodes"] < episodes:
            client.wait(0.2)
            status = client.status()
        pids = set(status["pids"].values())
        pids.add(int(_proc(status["pids"]["guard"], "PPid")))
        memory = sum(_proc(pid, "VmHWM") for pid in pids) / 1000
    label = " ".join(arguments) or "all cameras"
    return {
        f"{label}: success in {status['episodes']} episodes, %": [
            100 * status["successes"] / status["episodes"]
        ],
        "  readings to command, ms": _delays(commands),
        "  peak resident memory of all processes, MB": [memory],
    }


def time_console(rounds: int) -> Figures:
    """Readings to command with no console, with one, and with its page open, in turns."""
    figures: Figures = {}
    for _ in range(rounds):
        for label in "no console", "console", "console with a page open":
            port = CONSOLE_PORT + 100 if label != "no console" else 0
            with running_stack(f"console:={port}") as client, ExitStack() as visit:
                commands = client.listen("command", "mm_msgs/msg/Command")
                in_motion(commands, client)
                client.wait(PATIENCE, lambda: not port or client.pid("console"))  # noqa: B023
                if "page" in label:
                    page = subprocess.Popen([sys.executable, "-c", VISITOR, str(port)])
                    visit.enter_context(page)
                    visit.callback(page.terminate)
                client.wait(2.5)
                commands.clear()
                client.wait(3)
            figures.setdefault(f"{label}: readings to command, ms", []).extend(_delays(commands))
    return figures


def _delays(commands: Heard) -> list[float]:
    offset = time.time() - time.monotonic()
    moving = ((at, nanoseconds(its.header.stamp)) for at, its in commands if not its.stop)
    return [1000 * (at + offset - stamp / 1e9) for at, stamp in moving]


def _proc(pid: int, key: str) -> float:
    return float(Path(f"/proc/{pid}/status").read_text().split(f"\n{key}:")[1].split()[0])


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--console", action="store_true", help="time only what that costs")
    options = parser.parse_args()
    if options.console:
        figures = time_console(options.trials)
    else:
        figures = time_starts(options.trials)
        figures |= time_unplugging(options.trials, Bundle.load("metaworld").rig.rate)
        figures |= time_faults(options.trials)
        figures |= score(options.episodes)
    rows = [
        (name, *(f"{x:.3f}" for x in np.percentile(values, [50, 99, 100])), str(len(values)))
        for name, values in figures.items()
    ]
    print(table([("", "median", "99th", "worst", "n"), *rows]))


if __name__ == "__main__":
    main()
