"""What the nodes of a running stack report, as the one document of `mm status`."""

from collections.abc import Mapping, Sequence
from typing import Any

from mm_control.guard_states import ARMED, DISARMED, HOLDING
from mm_perception.health.state import MISSING, OK

Reports = Mapping[str, Sequence[Mapping[str, str]]]  # node: the values of each of its entries


def reported(array: Any, namespace: str) -> dict[str, list[dict[str, str]]]:
    """The `Reports` in one DiagnosticArray. There are none unless it is a node's of the stack."""
    entries = [
        {"message": entry.message} | {pair.key: pair.value for pair in entry.values}
        for entry in array.status
    ]
    if not (entries and "nodes" in entries[0]):
        return {}
    return {array.status[0].hardware_id.removeprefix(f"{namespace}/"): entries}


def expected(nodes: Reports) -> list[str]:
    """All the stack's nodes, as any of them lists them. A team's are called `ROBOT/NODE`."""
    return next(iter(nodes.values()))[0]["nodes"].split(",")


def robots(nodes: Reports) -> list[str]:
    """Those of a team."""
    return [node.removesuffix("/guard") for node in expected(nodes) if node.endswith("/guard")]


def document(nodes: Reports) -> dict[str, Any]:
    """What a silent node would say is None or left out."""
    every, simulator = expected(nodes), nodes.get("simulator", [{}])[0]
    simulated = "simulator" in every
    return (_team(nodes) if robots(nodes) else _robot(nodes, "")) | {
        "episodes": _count(simulator, "episodes") if simulated else 0,
        "successes": _count(simulator, "successes") if simulated else 0,
        "returns": float(simulator.get("returns", 0)),
        "pids": {node: _count(nodes[node][0], "pid") for node in every if node in nodes},
        "silent": [node for node in every if node not in nodes],
    }


def _robot(nodes: Reports, prefix: str) -> dict[str, Any]:
    perception, *sensors = nodes.get(f"{prefix}perception", [{}])
    guard = nodes.get(f"{prefix}guard", [{}])[0]
    reasons = {sensor["sensor"]: sensor["reason"] for sensor in sensors if sensor["reason"]}
    for name in reasons:
        if driver := nodes.get(f"{name}_driver"):
            reasons[name] += f" (its driver says: {driver[0]['message']})"
    return {
        "sensors": {sensor["sensor"]: sensor["state"] for sensor in sensors},
        "guard": guard.get("state"),
        "ticks": _count(perception, "ticks"),
        "provider": perception.get("provider"),
        "reasons": reasons,
        "guard_reason": guard.get("reason"),
    }


def _team(nodes: Reports) -> dict[str, Any]:
    """A robot's state is that of its link, as its teammates find it. The guard is the worst."""
    each = {name: _robot(nodes, f"{name}/") for name in robots(nodes)}
    links = {name: nodes.get(f"{name}/perception", [{}])[0].get("link") for name in each}
    listeners = [its for name, its in each.items() if links[name] == "whole"]
    states, reasons = dict.fromkeys(each, OK), {}
    for name in each:
        if links[name] != "whole":
            states[name] = MISSING
            reasons[name] = "its link is cut" if links[name] else "it does not answer"
        elif told := next((its for its in listeners if its["sensors"][name] != OK), None):
            states[name], reasons[name] = told["sensors"][name], told["reasons"].get(name, "")
    order = [None, DISARMED, HOLDING, ARMED]
    worst = min(each.values(), key=lambda its: order.index(its["guard"]))
    leader = max(each.values(), key=lambda its: its["ticks"] or 0)
    guard = {key: worst[key] for key in ("guard", "guard_reason")}
    return leader | guard | {"sensors": states, "reasons": reasons, "robots": each}


def _count(values: Mapping[str, str], key: str) -> int | None:
    return int(values[key]) if key in values else None
