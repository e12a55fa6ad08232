"""The recipe `arrays`, from a file to scores and generated sensors."""

import json
import os
import subprocess
import sys
import wave
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from toys import CLASSES, toy_arrays, train

from mm_control import Agent, array_evaluation, array_report, generation_evaluation
from mm_control.doctor import machine
from mm_control.doctor.findings import FAULT
from mm_control.held_out import Split
from mm_control.recipe import Recipe
from mm_perception import Perception, media
from mm_perception.bundle import Bundle
from mm_perception.data.samples import Samples
from mm_perception.errors import InputError
from mm_perception.evidence import Evidence

EXAMPLES = Path(__file__).parents[2] / "examples" / "arrays"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def recipe_of(folder, arrays, *overrides):
    np.savez(folder / "data.npz", **arrays)
    return Recipe.load("arrays", overrides, folder / "data.npz")


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "kind"),
    [
        ("x", (), "i8", "vector"),
        ("x", (), "U3", "label"),
        ("x", (2048,), "f4", "vector"),
        ("x", (8000,), "f4", "microphone"),
        ("x", (1000,), "i2", "microphone"),
        ("Audio", (1000,), "f8", "microphone"),
        ("dynamics", (1000,), "f4", "vector"),
        ("x", (8000, 2), "i2", "microphone"),
        ("x", (1, 8000), "f4", "microphone"),
        ("x", (1, 20), "f4", "vector"),
        ("x", (32, 2), "f4", "series"),
        ("x", (32, 33, 3), "f4", "series"),
        ("skeleton", (15, 15, 3), "f4", "series"),
        ("depth", (48, 64), "f4", "picture"),
        ("x", (50, 6), "f4", "series"),
        ("x", (32, 20, 3), "f4", "series"),
        ("x", (8, 8), "f8", "picture"),
        ("x", (16, 15), "u1", "picture"),
        ("x", (3, 32, 40), "f4", "picture"),
        ("x", (90, 120, 1), "u2", "picture"),
        ("x", (48, 64, 3), "u1", "camera"),
        ("x", (20, 48, 32), "u1", "clip"),
        ("x", (6, 24, 24, 3), "u1", "clip"),
    ],
)
def test_an_arrays_kind_is_inferred_and_a_decoders_output_becomes_a_reading_again(
    tmp_path, name, shape, dtype, kind
):
    values = np.random.default_rng(0).uniform(1, 9, (10, *shape)).astype(dtype)
    sensor = recipe_of(tmp_path, {name: values}).rig.sensors[name]
    assert sensor.kind == kind
    ready = sensor.preprocess(values[0])
    assert (ready.shape, ready.dtype) == (sensor.shape, sensor.DTYPE)
    assert sensor.preprocess(sensor.restore(ready.astype(np.float32))).shape == sensor.shape


def test_every_kind_learns_is_generated_and_is_written_as_files(tmp_path):
    rng, places = np.random.default_rng(0), np.arange(60) % 2
    sign, line = 2.0 * places - 1, np.linspace(-1, 1, 16)
    grey = 128 + 90 * sign[:, None, None] * line[:, None] + rng.normal(0, 5, (60, 16, 16))
    pitch = np.where(places, 2000, 500)[:, None]
    arrays = {
        "grey": grey,
        "colour": grey[..., None].repeat(3, -1).astype(np.uint8),
        "film": grey[:, None] * np.linspace(0, 1, 6)[:, None, None],
        "sound": (9000 * np.sin(2 * np.pi * pitch * np.arange(1600) / 8000)).astype(np.int16),
        "pen": np.stack([sign[:, None] * line, np.ones((60, 16))], -1),
        "Labels": places.astype(float)[:, None],
    }
    settings = "data.label=sensor", "rig.sensors.sound.reading_rate=8000", "policy.batch=8"
    bundle = train(tmp_path, arrays, *settings, "policy.steps=80")
    assert min(bundle.evidence.scores[name].mean for name in list(arrays)[:-1]) == 1
    perception = Perception.load(tmp_path / "bundle")
    assert perception.generate({"pen": arrays["pen"][:4, ::2]})["label"].tolist() == list("0101")
    made = perception.generate({"label": [0, "1"]})
    assert {name: x.shape for name, x in made.items()} == {n: arrays[n][:2].shape for n in made}
    media.write(tmp_path / "out", bundle.rig, made, [0, 1])
    for number in 0, 1:
        for name, width in ("grey", 16), ("colour", 16), ("film", 6 * 16):
            picture = np.asarray(Image.open(tmp_path / f"out/{name}-{number}.png"), float)
            assert picture.shape == (16, width, 3)
            assert np.sign(picture[-1].mean() - picture[0].mean()) == sign[number]
        with wave.open(str(tmp_path / f"out/sound-{number}.wav")) as file:
            spectrum = np.abs(np.fft.rfft(np.frombuffer(file.readframes(1600), "<i2")))
            heard = spectrum.argmax() * file.getframerate() / 1600
        assert heard == pytest.approx(pitch[number, 0], rel=0.15)
    with pytest.raises(InputError, match="holds other files"):
        media.write(tmp_path / "out", bundle.rig, made, [0, 1])


def test_the_commands_train_evaluate_generate_and_inspect(mm, tmp_path):
    np.savez(tmp_path / "toy.npz", **{n: x for n, x in toy_arrays().items() if n != "c"})
    settings = "fusion.method=muse", "data.label=sensor", "policy.steps=120", "policy.batch=32"
    trained = mm("train", "arrays", "--data", "toy.npz", *settings)
    assert trained.returncode == 0, trained.stderr
    assert "a (vector 4), b (vector 3), label (label 3)" in trained.stderr
    found = json.loads(mm("eval", "runs/arrays", "--json").stdout)
    assert (found["metric"], found["scores"]) == ("accuracy", {"all": 1, "a": 1, "b": 1})
    assert found["baselines"] == {"guess": {"all": 1 / 3}, "alone": {"a": 1, "b": 1}}
    assert 0.5 < found["alignment"]["a"] < found["alignment"]["all"] == 1
    assert found["generation"]["accuracy"]["mean"] == {"one": 1, "others": 1}
    assert list(found["generation"]["distance"]["of"]) == ["a", "b"]
    assert mm("generate", "runs/arrays", "toy.npz", "--from", "b", "--count", 3).returncode == 0
    assert np.load(tmp_path / "runs/generated/generated.npz")["label"].tolist() == [*CLASSES]
    assert "It has no actions." in mm("inspect", "runs/arrays").stdout
    assert machine.provider(Bundle.load(tmp_path / "runs/arrays")).level != FAULT
    with pytest.raises(InputError, match="no policy"):
        Agent.load(tmp_path / "runs/arrays")


def test_without_labels_it_scores_alignment(tmp_path):
    arrays = toy_arrays()
    del arrays["label"]
    bundle = train(tmp_path, arrays, "policy.steps=80")
    assert bundle.evidence.metric == "alignment"
    assert min(score.mean for score in bundle.evidence.scores.values()) > 0.5
    assert "Modality distance" in array_report.text(*array_report.afresh(bundle, None, "cpu"))


def test_unseen_labels_do_not_reach_the_fusion_and_test_samples_reach_nothing(tmp_path):
    arrays = toy_arrays()
    for seed in 1, 2:
        np.savez(tmp_path / f"{seed}.npz", **toy_arrays(20, seed))
    one, other, relabelled = (
        train(tmp_path, its, "data.label=unseen", f"data.test={tmp_path}/{seed}.npz").graphs
        for seed, its in ((1, arrays), (2, arrays), (1, arrays | {"label": np.arange(150) % 2}))
    )
    assert one == other
    assert [name for name in one if one[name] != relabelled[name]] == ["classifier"]


def test_a_label_that_is_a_sensor_is_no_input_of_the_scores(tmp_path):
    arrays = toy_arrays(600) | {"a": np.random.default_rng(0).normal(size=(600, 2))}
    bundle = train(tmp_path, arrays, "data.label=sensor", "data.sensors=[a]", "policy.steps=40")
    assert bundle.evidence.scores["all"].mean < 0.5
    assert not bundle.evidence.trusted


def test_it_learns_from_data_in_which_no_sample_is_complete(tmp_path):
    gaps = {f"{name}_present": np.arange(150) // 3 % 3 != at for at, name in enumerate("abc")}
    arrays = toy_arrays() | gaps | {"label_present": np.arange(150) < 60}
    bundle = train(tmp_path, arrays, "policy.steps=100", "evidence.baselines=[concat-dropout]")
    np.savez(tmp_path / "whole.npz", **toy_arrays(seed=1))
    whole = Split.of(bundle, tmp_path / "whole.npz").test
    assert "all" not in bundle.evidence.scores  # no held-out sample has all
    assert min(s.mean for s in array_evaluation.measure(bundle, whole).scores.values()) > 0.9
    assert bundle.evidence.baselines["concat-dropout"].keys() == bundle.evidence.scores.keys()


def test_training_samples_are_never_scored_as_unseen_wherever_their_file_goes(tmp_path, capsys):
    arrays = toy_arrays()
    bundle, moved = train(tmp_path, arrays), (tmp_path / "data.npz").rename(tmp_path / "moved.npz")
    assert len(Split.of(bundle, moved).test) == 30
    with pytest.raises(InputError, match="gone or has changed"):
        Split.of(bundle, None)
    np.savez(tmp_path / "data.npz", **{name: x[::-1] for name, x in arrays.items()})
    for data in None, tmp_path / "data.npz":
        with pytest.raises(InputError, match="has changed"):
            Split.of(bundle, data)
    with pytest.raises(InputError, match=r"data\.test is the training data"):
        train(tmp_path, arrays, f"data.test={moved}")
    np.savez(moved, **{name: x[:9] for name, x in arrays.items()} | {"label": np.arange(9) % 2})
    train(tmp_path, arrays, f"data.test={moved}")
    warnings = capsys.readouterr().err
    assert "9 of the 9 held-out samples equal a training sample" in warnings
    assert "no class 0, 1" in warnings


def test_a_test_file_may_lack_a_sensor_and_a_sensor_may_have_no_labelled_sample(tmp_path):
    labelled = np.arange(150) < 75
    arrays = toy_arrays() | {"label_present": labelled, "a_present": ~labelled}
    bundle = train(tmp_path, arrays, "data.sensors=a,b")
    np.savez(tmp_path / "b.npz", **{name: toy_arrays(seed=1)[name] for name in ("b", "label")})
    found = array_report.document(*array_report.afresh(bundle, tmp_path / "b.npz", "cpu"))
    assert list(found["scores"]) == list(found["baselines"]["alone"]) == ["b"]


def test_a_few_wild_values_do_not_ruin_a_sensor(tmp_path):
    arrays = toy_arrays()
    arrays["b"][:3] = -9999
    assert train(tmp_path, arrays, "policy.steps=60").evidence.scores["b"].mean > 0.9


def test_encode_takes_a_file_as_it_is_and_names_what_is_no_batch(tmp_path):
    arrays = toy_arrays(300) | {"b_present": np.arange(300) < 280}
    arrays["b"][280:] = np.nan
    train(tmp_path, arrays)
    encode = Perception.load(tmp_path / "bundle").encode
    wanted = encode({name: arrays[name][280:].tolist() for name in "ac"})
    np.testing.assert_allclose(encode(np.load(tmp_path / "data.npz"))[280:], wanted, atol=1e-5)
    for given, message in [
        (arrays["a"], "not a ndarray"),
        ({"a": None}, "'a' is no batch"),
        ({"c": "12"}, "'c' is no batch"),
        ({"a": arrays["a"][0]}, "first axis is the sample"),
        ({"b": arrays["b"]}, "'b' .* in sample 280"),
        ({"b": arrays["b"], "b_present": arrays["b_present"]}, "no sensor present"),
    ]:
        with pytest.raises(InputError, match=message):
            encode(given)


def test_a_sound_is_the_same_in_stereo_as_a_list_and_between_longer_silences(tmp_path):
    sound = np.random.default_rng(0).integers(-9000, 9000, 1600).astype(np.int16)
    sensor = recipe_of(tmp_path, {"sound": [sound] * 10}).rig.sensors["sound"]
    for other in np.c_[sound, sound], sound.tolist(), sound / 32768, np.pad(sound, (300, 5000)):
        np.testing.assert_allclose(sensor.preprocess(other), sensor.preprocess(sound), atol=1e-4)


def test_a_fifth_of_each_class_is_held_out_and_in_no_training_sample(tmp_path):
    rig = recipe_of(tmp_path, {"x": np.arange(100), "label": np.arange(100) // 25}).rig
    kept, held = Samples.load(tmp_path / "data.npz", rig).split()
    assert np.unique(held.labels, return_counts=True)[1].tolist() == [5] * 4
    assert sorted([*kept.readings["x"][:, 0], *held.readings["x"][:, 0]]) == list(range(100))


def test_the_frechet_distance_is_the_closed_form():
    points = np.random.default_rng(0).normal(size=(50, 3))
    wanted = np.square(points.mean(0) + 2).sum() + points.var(0).sum()
    assert generation_evaluation.frechet(points, 2 * points + 2) == pytest.approx(wanted)
    assert generation_evaluation.frechet(points, points) == pytest.approx(0, abs=1e-9)


def spoiled(row, value):
    values = np.ones((150, 3))
    values[row] = value
    return values


@pytest.mark.parametrize(
    ("changes", "overrides", "message"),
    [
        ({"b": np.ones((149, 3))}, [], "differ in length: 'a' 150, 'b' 149"),
        ({"label": np.ones(149)}, [], "differ in length: .* 'label' 149"),
        ({"b": spoiled(17, np.nan)}, [], "'b' .* NaN .* first in sample 17.* b_present"),
        ({"b": spoiled(3, 1e30)}, [], "'b' .* in sample 3"),
        ({"b": np.ones((150, 0))}, [], "'b' .* is empty"),
        (dict.fromkeys(["a", "b", "c", "label"], np.ones(0)), [], "'a' .* is empty"),
        (dict.fromkeys(["a", "b", "c", "label"], np.ones(4)), [], "4 samples"),
        (dict.fromkeys("abc"), [], "holds no sensor"),
        ({"rate": np.array(8000)}, [], "'rate' .* one value.* data.sensors"),
        ({"b": np.array([{}] * 150)}, [], "'b' .* holds object values"),
        ({"b": np.ones(150, complex)}, [], "'b' .* holds complex"),
        ({"b_present": np.zeros(150)}, [], "'b' is in none of the training samples"),
        ({"b_present": np.arange(150)}, [], "'b_present' .* no mask"),
        ({"b": 1e7 + np.linspace(0, 1, 150)}, [], "'b' .* too little for float32.* Subtract"),
        ({"b": np.ones((150, 5000), np.uint8)}, [], "'b' .* 5000 values in a row"),
        (
            {"b_present": np.arange(150) < 3},
            ["fusion.method=gmc", "fusion.faithful=true"],
            "Use f2c",
        ),
        ({"a": np.ones(150), "b": None, "c": None, "label": None}, [], "all alike"),
        ({"label": np.linspace(0, 1, 150)}, [], "'label' .* fractions"),
        ({"label": np.ones((150, 3))}, [], "'label' .* one class a sample"),
        ({"Label": np.ones(150)}, [], "both 'label' and 'Label'"),
        ({"left arm": np.ones(150)}, [], "'left arm' cannot be"),
        ({"label": None}, ["fusion.supervised=true"], "fusion.supervised needs labels"),
        ({"label": None}, ["data.label=sensor"], "no array 'label'"),
        ({}, ["data.sensors=a,d"], "no array 'd'"),
        ({}, ["rig.sensors.d.kind=series"], "No array 'd'"),
        ({}, ["rig.sensors.a.kind=picture"], "sensors.a: A picture is height x width"),
        ({}, ["rig.sensors.a.required=true"], "Remove `required`"),
        ({}, ["fusion.method=mvae", "fusion.top=alma"], "No key 'top'"),
        ({}, ["fusion={method: gmc, dropout: false, subsets: true}"], "`subsets` needs `dropout`"),
        ({}, ["fusion.sensor_weights.d=2"], "No optional sensor 'd' in fusion.sensor_weights"),
        ({}, ["rig=metaworld"], "Arrays have no actions"),
    ],
)
def test_bad_input_is_named_and_no_bundle_is_written(tmp_path, changes, overrides, message):
    arrays = {name: x for name, x in (toy_arrays() | changes).items() if x is not None}
    with pytest.raises(InputError, match=message):
        train(tmp_path, arrays, *overrides)
    assert not (tmp_path / "bundle").exists()


def test_a_file_that_is_cut_foreign_absent_or_huge_is_refused(tmp_path):
    path = tmp_path / "data.npz"
    np.savez(path, **toy_arrays())
    for content in path.read_bytes()[:2000], b"a,b\n1,2\n", b"":
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"no whole \.npz"):
            Recipe.load("arrays", [], path)
    with zipfile.ZipFile(path, "w") as archive, archive.open("a.npy", "w") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10)}
        np.lib.format.write_array_header_1_0(file, header)
    for data, message in (path, "over 8 GB"), (tmp_path / "x.npz", "Cannot read"), (None, "--data"):
        with pytest.raises(InputError, match=message):
            Recipe.load("arrays", [], data)


def test_a_loss_that_stops_being_finite_is_named_and_the_last_good_checkpoint_kept(tmp_path):
    with pytest.raises(InputError, match=r"diverged at step \d+: the \w+ loss.*learning_rate"):
        train(tmp_path, toy_arrays(), "policy.learning_rate=1e30", "policy.steps=50")
    (checkpoint,) = tmp_path.glob("bundle.work/*/model.pt")
    kept = torch.load(checkpoint)["model"]
    assert max(x.abs().max() for name, x in kept.items() if "weight" in name) < 1e6
    assert not (tmp_path / "bundle").exists()


def test_a_bundle_that_names_classes_needs_its_classifier(bundle_copy):
    manifest = json.loads((bundle_copy / "bundle.json").read_text())
    manifest["evidence"] = Evidence(classes=("a",)).model_dump()
    (bundle_copy / "bundle.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match=r"damaged.*classifier"):
        Perception.load(bundle_copy)


@pytest.mark.skipif("MM_DATA" not in os.environ, reason="MM_DATA names no folder of public data")
@pytest.mark.parametrize(
    ("name", "counts", "kinds"),
    [
        ("digits", (7494, 3498), ["picture", "microphone", "series"]),
        ("utd_mhad", (431, 430), ["clip", "series", "series"]),
        ("mfeat", (1500, 500), ["vector"] * 6),
    ],
)
def test_the_examples_write_the_stated_splits(tmp_path, name, counts, kinds):
    script = [sys.executable, EXAMPLES / f"{name}.py", os.environ["MM_DATA"], tmp_path]
    subprocess.run(script, check=True)
    paths = [tmp_path / f"{name}-{split}.npz" for split in ("train", "test")]
    recipe = Recipe.load(str(EXAMPLES / f"{name}.yaml"), [f"data.test={paths[1]}"], paths[0])
    assert [sensor.kind for sensor in recipe.rig.sensors.values()] == kinds
    kept, held = map(np.load, paths)
    assert (len(kept["label"]), len(held["label"])) == counts
    for sensor in recipe.rig.sensors if name != "mfeat" else ():  # mfeat repeats a few rows itself
        assert not {x.tobytes() for x in kept[sensor]} & {x.tobytes() for x in held[sensor]}
    for path in paths:
        path.unlink()
