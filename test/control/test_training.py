import signal
import subprocess
import sys
import time

from mm_perception.bundle import Bundle

SMALL = [
    *("data.demonstrations=2", "data.rounds=1", "data.corrections=1", "policy.steps=30"),
    *("policy.batch=16", "evidence.episodes=1", "fusion.memory=true", "rig.world.task=reach"),
    "rig.trust.always=[[left, right, wrist]]",
]


def test_interrupted_training_spares_the_old_bundle_and_resumes_to_one_that_runs(
    mm, tmp_path, bundle_copy, monkeypatch
):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # workers take longer to start than this to run
    old, arguments = Bundle.load(bundle_copy), ["train", "metaworld", "--out", "bundle", *SMALL]
    command = [sys.executable, "-m", "mm_control", *arguments]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as training:
        while len(list(tmp_path.glob("bundle.work/*/episodes-*.npz"))) < 2:  # with corrections
            assert training.poll() is None, training.stderr.read()
            time.sleep(0.05)
        training.send_signal(signal.SIGINT)
        errors = training.stderr.read()
    assert training.returncode == 130
    assert "Traceback" not in errors
    assert Bundle.load(bundle_copy) == old

    resumed = mm(*arguments)
    assert resumed.returncode == 0, resumed.stderr
    assert "Resuming" in resumed.stderr
    assert "demonstrations" not in resumed.stderr
    assert "stage 1" not in resumed.stderr
    assert not (tmp_path / "bundle.work").exists()
    new = Bundle.load(bundle_copy)
    assert new.recipe["fusion"]["memory"]
    assert (len(new.evidence.scores), set(new.evidence.baselines)) == (10, {"blind", "still"})
    assert not new.evidence.trusted  # one episode is no evidence

    live = mm("run", "bundle:=bundle", "episodes:=1", "pace:=lockstep", "namespace:=trained")
    assert (live.returncode, live.stdout[1:]) == (0, " of 1 episodes succeeded.\n")
