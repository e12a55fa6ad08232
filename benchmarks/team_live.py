"""A live team on three machines in one: its score, and its rate while things fail.

    python benchmarks/team_live.py [--episodes 20]

The world and the guards are on one machine, with a sound cable to each robot's. The robots share
their observations over a cable of their own, which is their radio.
"""

import argparse
import os
import signal
import time
from contextlib import ExitStack

import networks

from mm_control import team_play
from mm_control.nodes.client import Client
from mm_control.tables import table
from mm_perception.bundle import Bundle

BUNDLE, PATIENCE = "spread-xy", 60.0


def watch(client: Client, heard: dict[str, list], episodes: int, links: float | None) -> list[str]:
    """So many whole episodes. `links` is what `mm eval` is asked for, to compare with."""

    def tally(count: int) -> dict:
        client.wait(PATIENCE * episodes, lambda: client.last_status()["episodes"] >= count)
        return client.last_status()

    first = tally(client.last_status()["episodes"] + 1)
    for its in heard.values():
        its.clear()
    began, last = time.monotonic(), tally(first["episodes"] + episodes)
    seconds, seeds = time.monotonic() - began, range(first["episodes"], last["episodes"])
    rates = [sum(not its.stop for _, its in heard[f"{r}/command"]) / seconds for r in "xy"]
    used = [len(its.used) > 1 for _, its in heard["x/latent"]]
    live, scored = (last["returns"] - first["returns"]) / len(seeds), ""
    if links is not None:
        scored = f"{team_play.score(Bundle.load(BUNDLE), {'': links}, seeds)[''].mean:.1f}"
    return [
        f"{rates[0]:.1f}, {rates[1]:.1f}",
        f"{sum(used) / len(used):.0%}",
        f"{live:.1f}",
        scored,
    ]


def main() -> None:
    """Print a row for each thing that is done to the team."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=20)
    count = parser.parse_args().episodes
    networks.isolate()
    world, x, y = networks.Machine(), networks.Machine(other=True), networks.Machine(other=True)
    networks.Cable(world, x)
    body, radio = networks.Cable(world, y), networks.Cable(x, y)
    os.environ["ROS_STATIC_PEERS"] = ";".join(world.peers)
    with ExitStack() as stack:
        stack.enter_context(world.running(f"bundle:={BUNDLE}", "role:=robot"))
        for name, machine in ("x", x), ("y", y):
            stack.enter_context(
                machine.running(f"bundle:={BUNDLE}", "role:=compute", f"robots:={name}")
            )
        client = stack.enter_context(Client())
        heard = {f"{r}/command": client.listen(f"{r}/command", "mm_msgs/msg/Command") for r in "xy"}
        heard["x/latent"] = client.listen("x/latent", "mm_msgs/msg/Latent")
        client.wait(PATIENCE, lambda: client.pid("simulator") and all(heard.values()))
        rows = [["", "x's and y's commands a second", "x hears y", "return", "mm eval"]]
        rows.append(["Sound links", *watch(client, heard, count, 1.0)])
        radio.loss = 0.5
        rows.append(["The radio drops half its packets", *watch(client, heard, count, 0.5)])
        radio.loss, killed = 0, client.pid("y/perception")
        timer = client.node.create_timer(0.2, lambda: _kill(client.pid("y/perception")))
        rows.append(["y is killed whenever it is back", *watch(client, heard, 4, None)])
        client.node.destroy_timer(timer)
        client.wait(
            PATIENCE, lambda: client.pid("y/perception") != killed and not client.status()["silent"]
        )
        radio.loss = body.loss = 0.5
        rows.append(["y's own cable drops half too", *watch(client, heard, 4, None)])
    print(table(rows))


def _kill(pid: int) -> None:
    if os.path.exists(f"/proc/{pid}"):  # noqa: PTH110
        os.kill(pid, signal.SIGKILL)


if __name__ == "__main__":
    main()
