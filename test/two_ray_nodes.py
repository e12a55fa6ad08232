"""Starts a cluster of two nodes in a network that has only loopback, and prints its results."""

import hashlib
import json
import os
import signal
import sys
from functools import partial
from pathlib import Path

import networks
import numpy as np

from mm_control import evaluation, random_play, workers
from mm_control.cluster import joined
from mm_control.conditions import conditions
from mm_perception.bundle import Bundle
from mm_perception.errors import InputError


def dying_once(mark, job):
    if not mark.exists():
        mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return job()


def compute(folder):
    from mm_control.learn import sweeps
    from mm_control.recipe import Recipe

    folder.mkdir()
    bundle = Bundle.load("hyperhot")
    scores = evaluation.score(bundle, conditions(bundle.rig), range(8), guard=False)
    (played,) = random_play.collect(bundle.rig, 320, 0, folder)
    recipes = {"one": Recipe.load("arrays", ["policy.steps=3"], folder.parent / "toy.npz")}
    graphs = sweeps.train(recipes, folder / "sweep")["one"].graphs
    return {
        "scores": {name: score.mean for name, score in scores.items()},
        "episodes": hashlib.sha256(np.load(played)["reading-sound"]).hexdigest(),
        "sweep": hashlib.sha256(b"".join(graphs.values())).hexdigest(),
    }


def main(folder):
    import ray
    from ray.cluster_utils import Cluster
    from toys import toy_arrays

    from mm_control.cluster import _results

    np.savez(folder / "toy.npz", **toy_arrays())
    found, mark = {"local": compute(folder / "local")}, folder / "killed"
    try:
        with joined("127.0.0.1:6379"):
            pass
    except InputError as error:
        found["refused"] = str(error)
    small = {"num_cpus": 1, "object_store_memory": 10**8}
    cluster = Cluster(initialize_head=True, head_node_args=small | {"include_dashboard": False})
    try:
        cluster.add_node(**small)

        def lossy(jobs):
            return _results([partial(dying_once, mark, jobs[0]), *jobs[1:]])

        with joined(cluster.address), workers.using(lossy):
            found |= {"nodes": len(ray.nodes()), "cluster": compute(folder / "cluster")}
    finally:
        cluster.shutdown()
    print(json.dumps(found | {"killed": mark.exists()}))


if __name__ == "__main__":
    networks.isolate()
    os.environ |= {"LOKY_MAX_CPU_COUNT": "1", "RAY_TMPDIR": "/dev/shm", "OMP_NUM_THREADS": "1"}
    main(Path(sys.argv[1]))
