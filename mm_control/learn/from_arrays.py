"""Training on independent samples, with or without labels.

    L = the method's own terms + cross_entropy(head(z_S), label)

The last is there if the fusion is `supervised`, and is averaged over sensor subsets S. Its head is
thrown away. The bundle's classifier is fitted afterwards, on complete latents alone, so that its
accuracy on a subset shows how far the latent means the same whichever sensors made it.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mm_control import array_evaluation, workers
from mm_control.held_out import warn_of
from mm_control.learn.baselines import FUSIONS
from mm_control.recipe import Recipe
from mm_perception.bundle import Bundle
from mm_perception.data.npz import Npz
from mm_perception.data.samples import Samples, training_and_test
from mm_perception.errors import InputError
from mm_perception.evidence import Evidence
from mm_perception.fusion import METHODS, checked_options
from mm_perception.fusion.export import export, head_graph
from mm_perception.fusion.fit import Fit, Resident, best_device
from mm_perception.fusion.method import Options
from mm_perception.kinds.label import MAX_CLASSES

EPOCHS, FEWEST_STEPS, MOST_STEPS = 160, 500, 1500  # by default
SMOOTHING = 0.1  # of the labels
PROBE_DECAY, PROBE_STEPS = 1e-3, 100


def train(recipe: Recipe, work: Path) -> Bundle:
    """The bundle, with its evidence from held-out samples."""
    files = recipe.data.model_dump(include={"path", "test"}, exclude_none=True)
    digests = {key: Npz(path).digest for key, path in files.items()}
    if digests["path"] == digests.get("test"):
        raise InputError("data.test is the training data. Give another file, or leave it out.")
    samples, test = training_and_test(files["path"], recipe.data.test, recipe.rig)
    for name, present in samples.present.items():
        if not present.any():
            raise InputError(f"{name!r} is in none of the training samples. Remove that array.")
    if len(samples.classes()) > MAX_CLASSES:
        raise InputError(
            f"The array 'label' has over {MAX_CLASSES} classes. Rename it or merge some."
        )
    warn_of(samples, test, samples.classes())
    if not samples.classes():
        print("There is no array `label`, so alignment is the score.", file=sys.stderr)
    bundle = fitted(recipe, samples, work / "model.pt", "Fitting")
    bundle = replace(bundle, recipe={**bundle.recipe, "digests": digests})
    evidence = array_evaluation.measure(bundle, test)
    baselines = dict(evidence.baselines)
    for name in recipe.evidence.baselines:
        shared = checked_options(recipe.fusion).model_dump(include={"latent", "encoder"})
        its = recipe.model_copy(update={"fusion": FUSIONS[name] | shared})
        other = fitted(its, samples, work / f"{name}.pt", f"Fitting the {name} baseline")
        baselines[name] = array_evaluation.measure(other, test).scores
    return replace(bundle, evidence=evidence.model_copy(update={"baselines": baselines}))


def fitted(recipe: Recipe, samples: Samples, checkpoint: Path, what: str) -> Bundle:
    """A bundle with a classifier if there are labels, and no scores yet."""
    classes, device = samples.classes(), best_device()
    options = _options(recipe, labelled=bool(classes))
    torch.manual_seed(recipe.seed)
    method = METHODS[options.method](recipe.rig, options)
    method.calibrate(samples.readings, samples.present)
    head = nn.Linear(method.latent_size, len(classes)) if options.supervised else nn.Identity()
    usual = min(max(EPOCHS * len(samples) // recipe.batch, FEWEST_STEPS), MOST_STEPS)
    rate, steps = recipe.learning_rate, recipe.policy.steps or usual
    fit = Fit(
        nn.ModuleList([method, head]), checkpoint, steps=steps, learning_rate=rate, seed=recipe.seed
    )
    readings = Resident(samples.readings)
    present = torch.from_numpy(np.stack([*samples.present.values()], 1))
    labels = torch.from_numpy(samples.places(classes))
    sent = torch.zeros(1, recipe.batch, 0, device=device)

    def losses() -> dict[str, Tensor]:
        rows = torch.randint(len(samples), (1, recipe.batch))
        latents, terms = method.unroll(
            readings[rows], present[rows].to(device), sent, recipe.jitter, fit.progress
        )
        if options.supervised:
            scores = head(latents[0] * method.spread)
            wanted = labels[rows].to(device).expand(len(scores), -1)
            each = functional.cross_entropy(
                scores.flatten(0, 1),
                wanted.flatten(),
                reduction="none",
                ignore_index=-1,
                label_smoothing=SMOOTHING,
            )
            terms["label"] = each.mean()
        return terms

    with workers.progress(f"{what}, on the {device.type.upper()}", steps, fit.step) as advance:
        fit.run(steps, losses, advance)
    bundle = export(method, {}, samples.readings, np.zeros((len(samples), 0), np.float32))
    bundle = replace(bundle, recipe=recipe.told(options))
    return _with_classifier(bundle, samples) if classes else bundle


def _options(recipe: Recipe, *, labelled: bool) -> Options:
    options = checked_options(recipe.fusion)
    if labelled and recipe.data.label != "unseen":
        return options
    if recipe.fusion.get("supervised"):
        cause = "data.label is `unseen`" if labelled else "the data has no array `label`"
        raise InputError(f"fusion.supervised needs labels, and {cause}. Leave it out.")
    return options.model_copy(update={"supervised": False})


def _with_classifier(bundle: Bundle, samples: Samples) -> Bundle:
    """Adds logistic regression on the complete latents."""
    classes = samples.classes()
    encoded, places = array_evaluation.Encoded(bundle, samples), samples.places(classes)
    found, rows = encoded.latents(array_evaluation.senses(bundle.rig))
    rows &= places >= 0
    latents, labels = torch.from_numpy(found[rows]), torch.from_numpy(places[rows])
    mean, scale = latents.mean(0), latents.var(0, correction=0).mean().sqrt().clamp(min=1e-12)
    probe, given = nn.Linear(latents.shape[1], len(classes)), (latents - mean) / scale
    nn.init.zeros_(probe.weight)
    nn.init.zeros_(probe.bias)
    optimiser = torch.optim.LBFGS(
        probe.parameters(), max_iter=PROBE_STEPS, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimiser.zero_grad()
        value = (
            functional.cross_entropy(probe(given), labels)
            + PROBE_DECAY * probe.weight.square().sum()
        )
        value.backward()
        return value

    optimiser.step(loss)
    with torch.no_grad():
        probe.weight.div_(scale)
        probe.bias.sub_(probe.weight @ mean)
    graphs = {**bundle.graphs, "classifier": head_graph(probe, latents.shape[1])}
    return replace(bundle, graphs=graphs, evidence=Evidence(metric="accuracy", classes=classes))
