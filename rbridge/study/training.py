"""Fitting every method to one set of training samples. Nothing here can see any other sample."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rbridge.coda.selbal import selbal
from rbridge.core.errors import InputError
from rbridge.core.jobs import stop_if_abandoned
from rbridge.core.result import warn
from rbridge.data.transforms import clr
from rbridge.data.zeros import ZeroReplacement, learn_zeros, usable_taxa
from rbridge.lasso.crossval import choose_measure, cross_validate
from rbridge.lasso.problem import Fit, Problem
from rbridge.screening.problem import ScreenProblem, tested_columns
from rbridge.screening.selection import chi2_q_values
from rbridge.study.cohort import Cohort
from rbridge.study.covariates import CovariateEncoder, learn_covariates
from rbridge.study.glm import fit_glm
from rbridge.study.methods import COVARIATES, SIGNATURES, Method, Settings
from rbridge.study.predictor import NO_TRANSFORM, Predictor, transformed, with_some_reads
from rbridge.study.splits import inner_folds

_NOTHING = np.empty(0, dtype=np.intp)


class Features(NamedTuple):
    """The training samples under one transform."""

    values: np.ndarray
    taxa: np.ndarray  # the cohort's column for each of these
    zeros: ZeroReplacement | None


class Fitted(NamedTuple):
    model: Predictor
    columns: np.ndarray  # the cohort's column for each of the model's
    path: Fit | None = None  # a lasso's, on the covariates' columns and then the `candidates`
    candidates: np.ndarray = _NOTHING  # positions among the features
    ridged: bool = False


class Training:
    """The covariates, the screens, the transforms and the inner folds are made once, for all the methods."""

    def __init__(self, cohort: Cohort, settings: Settings) -> None:
        self.cohort, self.settings = cohort, settings
        subjects = cohort.subject_factors()
        predictive = [name for name in cohort.factors if name not in subjects]
        self.encoder, self.design, self._n_fixed = learn_covariates(cohort.formula, cohort.metadata, predictive)
        self.common = np.flatnonzero((cohort.counts > 0).mean(axis=0) >= settings.min_prevalence)
        self._coverage = float(np.median(cohort.counts.sum(axis=1) / cohort.depth).round(6))
        self._features: dict[str, Features] = {}

    def fit(self, method: Method) -> Fitted:
        stop_if_abandoned()
        if method.name in SIGNATURES:
            return self._signature(method)
        if method.name == COVARIATES:
            return self._covariates_alone
        if method.transform == NO_TRANSFORM:
            nothing = CovariateEncoder(formula="~ 1", memory={}, groups={}, names=())
            intercepts, coefficients, _ = fit_glm(self.design[:, :0], self.cohort.outcome)
            return self._linear(method, intercepts, coefficients, _NOTHING, encoder=nothing)
        candidates = self.candidates(method)
        if not len(candidates):
            return self._without_taxa(method)
        return self._lasso(method, candidates) if method.learner == "lasso" else self._glm(method, candidates)

    def features(self, transform: str) -> Features:
        if transform not in self._features:
            taxa, zeros, cohort = self.common, None, self.cohort
            if transform == "clr":
                taxa = taxa[usable_taxa(cohort.counts[:, taxa], self.settings.zeros)]
            counts = cohort.counts[:, taxa]
            if transform == "clr" and len(taxa):
                zeros, positive = learn_zeros(counts, self.settings.zeros)
                values = clr(np.log(positive))
            else:
                values = transformed(transform, counts, cohort.depth, None)
            self._features[transform] = Features(values, taxa, zeros)
        return self._features[transform]

    def candidates(self, method: Method) -> np.ndarray:
        """The features that vary and pass the method's screen."""
        features = self.features(method.transform)
        passing = np.ptp(features.values, axis=0) > 0
        if method.screen:
            passing &= self.screened[method.screen][features.taxa]
        return np.flatnonzero(passing)

    @cached_property
    def screened(self) -> dict[str, np.ndarray]:
        """For each screen, which of the cohort's taxa pass it."""
        cohort, screens = self.cohort, self.settings.screens
        passing = {screen: np.zeros(len(cohort.taxa), dtype=bool) for screen in screens}
        if not screens:
            return passing
        fixed = np.column_stack([np.ones(len(self.design)), self.design[:, : self._n_fixed]])
        try:
            tested, classes = tested_columns(cohort.outcome, [fixed, fixed])
        except InputError as error:
            warn([f"No taxon was screened. {error}"])
            return passing
        problem = ScreenProblem(
            counts=pd.DataFrame(cohort.counts[:, self.common], copy=False),
            depth=cohort.depth,
            offset=cohort.offset,
            outcome=cohort.outcome,
            tested=tested,
            tested_classes=classes,
            covariates=fixed,
            zero_covariates=fixed,
            groups={name: codes.astype(np.int64) for name, codes in cohort.factors.items() if codes.any()},
            structure=None,
            dropped=pd.DataFrame(),
            notes=(),
        )
        for screen, q_values in chi2_q_values(problem, screens, self.settings.backend).items():
            passing[screen][self.common] = q_values < self.settings.q_cutoff
        return passing

    def lasso_problem(self, method: Method, candidates: np.ndarray) -> Problem:
        """The covariates are not penalised."""
        outcome, options = self.cohort.outcome, self.settings.options["lasso"]
        return Problem(
            x=self._columns(method, candidates),
            y=outcome.values,
            family=outcome.family,
            n_links=len(outcome.classes) if outcome.family == "multinomial" else 1,
            penalty_factor=np.repeat([0.0, 1.0], [self.design.shape[1], len(candidates)]),
            **{name: options[name] for name in ("alpha", "n_lambdas", "lambda_min_ratio", "thresh")},
        )

    @cached_property
    def _inner_folds(self) -> np.ndarray | None:
        folds = inner_folds(self.cohort, self.settings.inner_cv, self.settings.seed)
        if folds is None:
            warn(["A class has too few training samples to tune a model, so the covariates alone were used."])
        return folds

    @cached_property
    def _covariates_alone(self) -> Fitted:
        return self._glm(Method(COVARIATES, NO_TRANSFORM), _NOTHING)

    def _without_taxa(self, method: Method) -> Fitted:
        alone = self._covariates_alone
        return alone._replace(model=replace(alone.model, method=method.name, transform=method.transform))

    def _columns(self, method: Method, candidates: np.ndarray) -> np.ndarray:
        if not len(candidates):
            return self.design
        return np.hstack([self.design, self.features(method.transform).values[:, candidates]])

    def _glm(self, method: Method, candidates: np.ndarray) -> Fitted:
        intercepts, coefficients, ridged = fit_glm(self._columns(method, candidates), self.cohort.outcome)
        return self._linear(method, intercepts, coefficients, candidates)._replace(ridged=ridged)

    def _lasso(self, method: Method, candidates: np.ndarray) -> Fitted:
        if self._inner_folds is None:
            return self._without_taxa(method)
        problem, options = self.lasso_problem(method, candidates), self.settings.options["lasso"]
        measure = choose_measure(problem.family, options["measure"])
        path, curve, _, notes = cross_validate(
            problem, self._inner_folds, measure, backend=self.settings.backend, advance=stop_if_abandoned
        )
        warn(notes)
        chosen = curve.index_min if options["rule"] == "best" else curve.index_1se
        coefficients = path.coefficients[chosen].T
        # The first lambda selects nothing by definition, though rounding can leave a trace of a taxon there.
        if chosen == 0 or not coefficients[self.design.shape[1] :].any():
            fitted = self._without_taxa(method)
        else:
            lam = float(path.lambdas[chosen])
            fitted = self._linear(method, path.intercepts[chosen], coefficients, candidates, lam=lam)
        return fitted._replace(path=path, candidates=candidates)

    def signature_arguments(self, taxa: np.ndarray) -> dict[str, Any]:
        """What the signature functions are given, besides their options."""
        outcome, counts = self.cohort.outcome, with_some_reads(self.cohort.counts[:, taxa])
        return {
            "counts": pd.DataFrame(counts, columns=self.cohort.taxa[taxa], copy=False),
            "y": pd.Series(outcome.values, name=outcome.name),
            "covariates": self.design if self.design.shape[1] else None,
            "family": outcome.family,
            "zeros": self.settings.zeros,
            "n_jobs": 1,
            "progress": False,
        }

    def _signature(self, method: Method) -> Fitted:
        settings = self.settings
        taxa = self.common[usable_taxa(self.cohort.counts[:, self.common], settings.zeros)]
        function, options = SIGNATURES[method.name], dict(settings.options[method.name])
        tuned = options.get("n_taxa") is None and options.get("lam") is None
        if len(taxa) < 2 or (tuned and self._inner_folds is None):
            return self._without_taxa(method)
        if tuned:
            options["folds"] = self._inner_folds
        elif method.name == "selbal":
            function, options["max_taxa"] = selbal, options.pop("n_taxa")
            options.pop("rule", None)
        signature = function(**self.signature_arguments(taxa), backend=settings.backend, **options)
        found = signature.model
        if not len(found.selected):
            return self._without_taxa(method)
        coefficients = np.zeros((self.design.shape[1], 1))
        coefficients[[int(name[1:]) for name in found.covariate_names], 0] = found.coefficients[1:-1]
        model = self._predictor(
            method,
            taxa[found.used],
            intercepts=found.coefficients[:1],
            covariate_coefficients=coefficients,
            weights=found.coefficients[-1:, None],
            selected=found.selected,
            signature=replace(
                found, encoder=None, covariate_names=(), coefficients=np.array([0.0, 1.0]), shrunken=None, classes=()
            ),
            lam=signature.lam,
        )
        return Fitted(model, taxa[found.used])

    def _linear(
        self, method: Method, intercepts: np.ndarray, coefficients: np.ndarray, candidates: np.ndarray, **fields: Any
    ) -> Fitted:
        """The model keeps only the taxa that it needs: those with a coefficient, or for the clr all of them."""
        free, weights = np.vsplit(coefficients, [len(coefficients) - len(candidates)])
        active = weights.any(axis=1)
        columns, selected, zeros = _NOTHING, np.arange(active.sum()), None
        if active.any():
            _, taxa, zeros = self.features(method.transform)
            columns, selected = (taxa[candidates[active]], selected) if zeros is None else (taxa, candidates[active])
        fields |= {"covariate_coefficients": free.copy(), "weights": weights[active], "zeros": zeros}
        return Fitted(
            self._predictor(method, columns, intercepts=intercepts.copy(), selected=selected, **fields), columns
        )

    def _predictor(self, method: Method, columns: np.ndarray, **fields: Any) -> Predictor:
        cohort = self.cohort
        fields.setdefault("encoder", self.encoder)
        return Predictor(
            backend=self.settings.backend,
            versions={},
            method=method.name,
            transform=method.transform,
            outcome=cohort.outcome.name,
            classes=cohort.outcome.classes,
            columns=tuple(cohort.taxa[columns].tolist()),
            table_width=len(cohort.taxa),
            coverage=self._coverage,
            **fields,
        )
