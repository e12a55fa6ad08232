"""Scores each shipped bundle again on the episodes of its evidence, beside what it has stored.

python benchmarks/evidence.py [BUNDLE ...]
"""

import sys

from mm_control import evaluation, tables, team_play
from mm_control.conditions import conditions
from mm_perception.bundle import SHIPPED, Bundle

rows = [["", "the first condition", "stored", "now", "the largest change", "stored", "now"]]
for name in sys.argv[1:] or sorted(path.name for path in SHIPPED.iterdir()):
    bundle = Bundle.load(name)
    stored = bundle.evidence
    seeds = range(stored.first_seed, stored.first_seed + stored.episodes)
    if bundle.rig.team:
        now = team_play.score(bundle, team_play.LEVELS, seeds)
    else:
        now = evaluation.score(bundle, conditions(bundle.rig), seeds, guard=False)
    changes = {key: abs(its.mean - stored.scores[key].mean) for key, its in now.items()}
    rows.append([name])
    for key in next(iter(now)), max(changes, key=changes.__getitem__):
        rows[-1] += [
            key,
            *(tables.number(stored.metric, x[key].mean) for x in (stored.scores, now)),
        ]
print(tables.table(rows))
