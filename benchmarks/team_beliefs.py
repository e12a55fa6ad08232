"""Draws where a robot believes its teammates are, beside where they are: docs/beliefs.gif.

python benchmarks/team_beliefs.py [OUT.gif]
"""

import sys

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import mm_sim
from mm_control import Agent
from mm_perception.bundle import Bundle, decoder
from mm_perception.runtime import Graph
from mm_sim import particles

BUNDLE, WATCHER, LINKS, SEEDS = "spread-blindfold", "a", "0.1", range(3)
POSITION = slice(2, 4)  # in an observation
RING = particles.RADIUS * particles.SIDE / 2 / particles.REACH + 3


def frames(bundle: Bundle, seed: int) -> list[Image.Image]:
    """One episode's."""
    env, drawn = mm_sim.make(bundle.rig.communicating(LINKS)), []
    agents = dict(zip(bundle.rig.robots, map(Agent, bundle.each_robot()), strict=True))
    graphs, (_, infos) = bundle.of_robot(WATCHER).graphs, env.reset(seed=seed)
    while env.agents:
        steps = {name: agent.step(infos[name]["readings"]) for name, agent in agents.items()}
        drawn.append(Image.fromarray(env.render()))
        draw, font, ours = ImageDraw.Draw(drawn[-1]), ImageFont.load_default(14), steps[WATCHER]
        for name, colour in zip(agents, particles.COLOURS, strict=True):
            if name != WATCHER:
                belief = Graph(graphs[decoder(name)])({"latent": ours.latent[None]})[0][0]
                heard = name in ours.used
                place = particles.pixel(belief[POSITION])
                draw.circle(place, RING, outline="white" if heard else colour, width=2 + 2 * heard)
        draw.text((8, 6), "Rings: where the blue robot believes the others are", "white", font)
        draw.text(
            (8, particles.SIDE - 22), "White: a message came (one in ten does)", "white", font
        )
        infos = env.step({name: np.int64(step.action[0]) for name, step in steps.items()})[-1]
    return drawn


if __name__ == "__main__":
    first, *rest = (frame for seed in SEEDS for frame in frames(Bundle.load(BUNDLE), seed))
    out = sys.argv[1] if sys.argv[1:] else "beliefs.gif"
    first.save(out, save_all=True, append_images=rest, duration=160, loop=0)
