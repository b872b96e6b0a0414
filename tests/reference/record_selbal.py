"""Store the real selbal's answers on seeded tables: python -m tests.reference.record_selbal"""

import json
import warnings
from pathlib import Path

import rbridge as rb
from tests.signature_support import synthetic_study

ANSWERS = Path(__file__).parent / "answers" / "selbal.json"
CASES = {
    **{
        f"{criterion}-{zeros}-{covariates or 'plain'}": ({"seed": seed}, criterion, zeros, covariates)
        for seed, criterion in enumerate(["auc", "deviance", "rsq", "tjur", "mse"])
        for zeros, covariates in [("bayes", None), ("bayes", "age + site"), ("one", "age")]
    },
    "deviance-one-plain": ({"seed": 5, "depth": 60}, "deviance", "one", None),
    "auc-small": ({"seed": 6, "n_samples": 24, "n_taxa": 16, "depth": 50_000}, "auc", "bayes", None),
    "auc-separated": ({"seed": 7, "n_samples": 10, "n_taxa": 20, "depth": 50_000}, "auc", "bayes", None),
    "deviance-separated": ({"seed": 7, "n_samples": 10, "n_taxa": 20, "depth": 50_000}, "deviance", "bayes", None),
}


def fit_case(name, backend):
    table, criterion, zeros, covariates = CASES[name]
    with warnings.catch_warnings(action="ignore", category=rb.RBridgeWarning):
        return rb.selbal(
            rb.Dataset(*synthetic_study(**table)),
            "level" if criterion == "mse" else "status",
            covariates=covariates,
            criterion=criterion,
            zeros=zeros,
            max_taxa=2 if name == "deviance-separated" else 7,
            backend=backend,
        )


def answer(signature):
    return {
        "taxa": signature.taxa,
        "numerator": signature.numerator,
        "ties": signature.ties_by_step.tolist(),
        "criterion": signature.criterion_by_step.tolist(),
        "coefficients": signature.coefficients.tolist(),
    }


if __name__ == "__main__":
    lines = [f" {json.dumps(name)}: {json.dumps(answer(fit_case(name, 'r')))}" for name in CASES]
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
