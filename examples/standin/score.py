"""Arm the running stack in one new scene after another, and count how often it lifts the block."""

import math
import time

import wire
from bench import Bench, arguments

ARMING = 2.0  # seconds for which a refusal is tried again


def wilson(successes: int, tries: int) -> tuple[float, float]:
    """The 95% interval of a rate."""
    z = 1.96
    middle = successes + z**2 / 2
    half = z * math.sqrt(successes * (tries - successes) / tries + z**2 / 4)
    return max(middle - half, 0) / (tries + z**2), (middle + half) / (tries + z**2)


def episode(bench: Bench, limit: float) -> tuple[bool, str]:
    """Arm, and judge by the true state. Gives the verdict and an account of it."""
    deadline = time.monotonic() + ARMING
    while not (response := bench.call("/mm/arm")).success:
        if time.monotonic() > deadline:
            return False, f"not armed: {response.message}"
        bench.wait(0.1)
    began = time.monotonic()
    if bench.wait(limit, lambda: bench.truth.success):
        return True, f"lifted in {time.monotonic() - began:.1f} s"
    truth = bench.truth
    off = math.dist(truth.hand[:2], truth.block[:2])
    return False, (
        f"failed: the hand ended {100 * off:.1f} cm beside the block, at a height of "
        f"{100 * truth.hand[2]:.1f} cm and {200 * truth.finger:.1f} cm open"
    )


def main() -> None:
    parser = arguments(__doc__, episodes=40, seed=100_000)
    parser.add_argument("--limit", type=float, default=8.0, help="seconds for each episode")
    options = parser.parse_args()
    results: list[bool] = []
    with wire.running("judge") as node:
        bench = Bench(node)
        bench.insist("/mm/stop")
        for seed in range(options.seed, options.seed + options.episodes):
            bench.reset(seed, options.settle)
            try:
                success, account = episode(bench, options.limit)
                results.append(success)
                print(f"seed {seed}: {account}")
            finally:
                bench.insist("/mm/stop")
    if results:
        successes, tries = sum(results), len(results)
        low, high = wilson(successes, tries)
        print(
            f"{successes} of {tries}: {successes / tries:.0%} "
            f"(95% Wilson interval {low:.0%} to {high:.0%})"
        )


if __name__ == "__main__":
    main()
