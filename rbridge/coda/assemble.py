"""From chosen taxa to a Signature: the refit, and the warnings."""

from typing import Any

import numpy as np
import pandas as pd

from rbridge.coda.engines import Engine
from rbridge.coda.model import SignatureModel
from rbridge.coda.problem import Problem, Training
from rbridge.coda.resampling import null_deviance
from rbridge.coda.signature import Signature
from rbridge.core.result import warn

_SEPARATED = 1 - 1e-6


def assemble(
    problem: Problem,
    training: Training,
    engine: Engine,
    *,
    selected: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
    centred: bool = False,
    shrunken: np.ndarray | None = None,
    **diagnostics: Any,
) -> Signature:
    """`selected` are columns of the training table, and `diagnostics` are fields of the Signature."""
    (coefficients,), (deviance,) = engine.refit(training, scores[None])
    explained = max(0.0, 1 - float(deviance) / (len(scores) * null_deviance(training.y, training.binomial)))
    notes = [*problem.notes, *dict.fromkeys(engine.notes)]
    if training.binomial and explained > _SEPARATED:
        notes.append(
            "The signature separates the training classes completely, so the refitted GLM's probabilities are "
            "too confident, and other taxa may do as well."
        )
    warn(notes)
    model = SignatureModel(
        columns=tuple(problem.taxa.tolist()),
        used=training.taxa,
        selected=selected,
        weights=weights,
        centred=centred,
        zeros=training.zeros,
        encoder=problem.encoder,
        covariate_names=problem.covariate_names,
        coefficients=coefficients,
        shrunken=shrunken,
        classes=problem.outcome.classes,
    )
    return Signature(
        backend=engine.backend,
        versions=engine.versions(),
        warnings=(*notes, *sorted(set(engine.r_warnings))),
        outcome=problem.outcome.name,
        model=model,
        explained_deviance=explained,
        scores=pd.Series(scores, problem.samples, name="score"),
        left_out=problem.dropped,
        **diagnostics,
    )
