"""The hurdle forest."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin, clone
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted

from zaptree._hurdle import HurdleMixin
from zaptree._typing import Floats, MatrixLike, Seed
from zaptree._validation import (
    check_counts,
    check_exposure,
    check_option,
    check_predict_exposure,
    check_weights,
)
from zaptree.distributions import DISTRIBUTION_KINDS, HurdleShape, fit_hurdle_shape
from zaptree.ensemble import _parts
from zaptree.ensemble._base import BaseForest, score_out_of_bag, shares
from zaptree.ensemble._forests import BinaryForestClassifier, TruncatedPoissonForestRegressor
from zaptree.ensemble._importance import importance_table
from zaptree.ensemble._inputs import Features, TrainingSet
from zaptree.ensemble._settings import ForestSettings, document_parameters


@document_parameters
class HurdleForestRegressor(HurdleMixin, RegressorMixin, ForestSettings):
    """A zero-altered Poisson random forest, for counts with many zeros.

    A classifier on all rows gives θ = P(Y = 0). A zero-truncated Poisson forest on the positive
    rows gives their mean m and rate μ.

    Parameters
    ----------
    {forest_parameters}
    classifier : classifier with `predict_proba`, or None, default=None
        The zero part, with its own settings. By default a `BinaryForestClassifier` with those
        above. A part that leaves `random_state` or `n_jobs` at None takes the hurdle's.
    regressor : TruncatedPoissonForestRegressor or None, default=None
        The count part, likewise.
    prediction : "mean", "threshold" or "median", default="mean"
        `predict` gives (1 − θ)·m; or 0 where θ is above `threshold` and μ elsewhere; or the median
        of the predictive distribution.
    threshold : float, default=0.5
        Used by `prediction="threshold"`.
    distribution : "auto", "poisson" or "negative_binomial", default="auto"
        The law of the positive counts in `predict_distribution`. "auto" learns its shape from
        out-of-bag predictions. The mean is the same for all three.

    Attributes
    ----------
    classifier_, regressor_ : estimators, or lists of them for a 2-D y
        The fitted parts. The classifier's class 1 is a positive count.
    oob_prediction_, oob_zero_proba_, oob_positive_mean_ : arrays shaped like y
        With `oob_score`. NaN for a row that was in every bag.
    oob_score_ : float
        With `oob_score`; by default R², averaged over the outputs.
    """

    def __init__(
        self,
        n_estimators: int = 500,
        *,
        max_features: float | str | None = 1 / 3,
        min_samples_leaf: float = 5,
        min_samples_split: float = 2,
        max_depth: int | None = None,
        max_bins: int = 255,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool | Callable[..., float] = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        classifier: Any = None,
        regressor: TruncatedPoissonForestRegressor | None = None,
        prediction: str = "mean",
        threshold: float = 0.5,
        distribution: str = "auto",
    ) -> None:
        super().__init__(
            n_estimators,
            max_features=max_features,
            min_samples_leaf=min_samples_leaf,
            min_samples_split=min_samples_split,
            max_depth=max_depth,
            max_bins=max_bins,
            bootstrap=bootstrap,
            max_samples=max_samples,
            oob_score=oob_score,
            warm_start=warm_start,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.classifier = classifier
        self.regressor = regressor
        self.prediction = prediction
        self.threshold = threshold
        self.distribution = distribution

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = tags.target_tags.multi_output = True
        if hasattr(self.classifier, "__sklearn_tags__"):
            accepted = get_tags(self.classifier).input_tags
            tags.input_tags.allow_nan, tags.input_tags.sparse = accepted.allow_nan, accepted.sparse
        return tags

    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> Self:
        """Fit both parts.

        Parameters
        ----------
        X : array, DataFrame, sparse matrix or IndexedMatrix of shape (n_rows, n_features)
            May hold NaN.
        y : array of shape (n_rows,) or (n_rows, n_outputs)
            Counts, or means of counts. Each column gets its own hurdle. With several columns, NaN
            leaves a row out for that column.
        sample_weight : array of shape (n_rows,), optional
            A row with weight 0 is as if absent.
        groups : array of shape (n_rows,), optional
            Whole groups go in or out of each bag, so that out-of-bag figures and intervals hold
            for unseen groups.
        exposure : array of shape (n_rows,), optional
            The time, area or number of plants behind each count. Predicting then needs it too.
        """
        earlier = self._fitted_parts() if self.warm_start and hasattr(self, "shapes_") else None
        training, outputs, seeds = self._prepare(X, y, sample_weight, groups, exposure)
        if earlier and (len(earlier) != len(outputs) or self._laws_differ(outputs)):
            raise ValueError("warm_start needs the same outputs, and the same data if exposure.")
        classifiers, regressors, shapes = [], [], []
        for index, output in enumerate(outputs):
            classifier, regressor = self._new_parts(seeds)
            if earlier:
                classifier, regressor = map(_continue, earlier[index], (classifier, regressor))
            classifiers.append(_parts.fit_classifier(classifier, training, output.zero))
            regressor._grow(training, output.count)
            regressors.append(regressor)
            shapes += self._learn_shapes(regressor, training, output, [regressor.n_estimators])

        is_flat = np.asarray(y).ndim == 1
        self.classifier_ = classifiers[0] if is_flat else classifiers
        self.regressor_ = regressors[0] if is_flat else regressors
        self.exposure_laws_ = [output.law for output in outputs]
        self.shapes_, self.n_outputs_ = shapes, len(outputs)
        if self.oob_score:
            self._score_out_of_bag(training, outputs)
        return self

    def _prepare(
        self,
        X: MatrixLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        exposure: ArrayLike | None,
    ) -> tuple[TrainingSet, list[_parts.Output], list[int]]:
        """Check everything, and return the training set, its outputs and the two parts' seeds."""
        self._check_settings()
        self._check_rule()
        check_option(self.distribution, "distribution", DISTRIBUTION_KINDS)
        if self.classifier is not None and not hasattr(self.classifier, "predict_proba"):
            raise ValueError(f"classifier needs predict_proba, which {self.classifier!r} lacks.")
        if not isinstance(self.regressor, TruncatedPoissonForestRegressor | None):
            raise ValueError(
                f"regressor must be a TruncatedPoissonForestRegressor, not {self.regressor!r}."
            )
        features = Features(self, X, reset=True)
        counts = check_counts(y, features.n_rows)
        weights = check_weights(sample_weight, features.n_rows)
        exposures = check_exposure(exposure, features.n_rows)
        training = TrainingSet(features, weights, groups)
        columns = counts.reshape(features.n_rows, -1).T
        # Every output has the same seeds, so it gets the hurdle that it would get alone.
        *seeds, pilot_seed = check_random_state(self.random_state).randint(2**31 - 1, size=3)
        outputs = [
            _parts.prepare_output(
                training,
                column,
                weights,
                exposures,
                "y" if counts.ndim == 1 else f"column {index} of y",
                max_bins=self.max_bins,
                n_jobs=self.n_jobs,
                random_state=pilot_seed,
            )
            for index, column in enumerate(columns)
        ]
        return training, outputs, [int(seed) for seed in seeds]

    def _new_parts(self, seeds: list[int]) -> tuple[Any, TruncatedPoissonForestRegressor]:
        own = {name: getattr(self, name) for name in ForestSettings().get_params()}
        own |= {"oob_score": False, "random_state": None}
        parts = (
            BinaryForestClassifier(**own) if self.classifier is None else clone(self.classifier),
            TruncatedPoissonForestRegressor(**own)
            if self.regressor is None
            else clone(self.regressor),
        )
        for part, seed in zip(parts, seeds, strict=True):
            settings = part.get_params()
            for name, value in settings.items():
                if value is None and name.rpartition("__")[2] == "random_state":
                    part.set_params(**{name: seed})
            if "n_estimators" in settings and settings.get("n_jobs", 1) is None:
                part.set_params(n_jobs=self.n_jobs)
            if self.oob_score and "oob_score" in settings:
                part.set_params(oob_score=True)
        return parts

    def _laws_differ(self, outputs: list[_parts.Output]) -> bool:
        return [output.law for output in outputs] != self.exposure_laws_

    def _learn_shapes(
        self,
        regressor: TruncatedPoissonForestRegressor,
        training: TrainingSet,
        output: _parts.Output,
        sizes: list[int],
    ) -> list[HurdleShape]:
        return [
            fit_hurdle_shape(
                output.counts, means, kind=self.distribution, sample_weight=output.weights
            )
            for means in _parts.held_out_means(regressor, training, output, sizes)
        ]

    def _score_out_of_bag(self, training: TrainingSet, outputs: list[_parts.Output]) -> None:
        self.oob_zero_proba_, self.oob_positive_mean_ = self._join(
            [
                _parts.combine(
                    output.law,
                    _parts.out_of_bag_share(classifier, training, output),
                    regressor._mean(training.features, out_of_bag=True),
                    output.exposure,
                )
                for output, (classifier, regressor) in zip(
                    outputs, self._fitted_parts(), strict=True
                )
            ]
        )
        known = ~np.isnan(self.oob_zero_proba_ + self.oob_positive_mean_)
        predicted = self._apply_rule(
            np.where(known, self.oob_zero_proba_, 1), np.where(known, self.oob_positive_mean_, 1)
        )
        self.oob_prediction_ = np.where(known, predicted, np.nan)
        scores = [
            score_out_of_bag(self.oob_score, r2_score, output.counts, column, output.weights)
            for output, column in zip(outputs, np.atleast_2d(self.oob_prediction_.T), strict=True)
        ]
        self.oob_score_ = float(np.mean(scores))

    def _fitted_parts(self) -> list[tuple[Any, TruncatedPoissonForestRegressor]]:
        check_is_fitted(self, "shapes_")
        if isinstance(self.regressor_, list):
            return list(zip(self.classifier_, self.regressor_, strict=True))
        return [(self.classifier_, self.regressor_)]

    def _join(self, columns: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
        if not isinstance(self.regressor_, list):
            return columns[0]
        zero_proba, positive_mean = map(np.column_stack, zip(*columns, strict=True))
        return zero_proba, positive_mean

    def _predict_parts(self, X: MatrixLike, exposure: ArrayLike | None) -> tuple[Floats, Floats]:
        parts = self._fitted_parts()
        features = Features(self, X, reset=False)
        exposures = check_predict_exposure(
            exposure, features.n_rows, fitted_with_exposure=self.exposure_laws_[0] is not None
        )
        return self._join(
            [
                _parts.combine(
                    law,
                    _parts.positive_share(classifier, features),
                    regressor._mean(features),
                    exposures,
                )
                for law, (classifier, regressor) in zip(self.exposure_laws_, parts, strict=True)
            ]
        )

    def apply(self, X: MatrixLike) -> np.ndarray:
        """Return each row's leaf in every tree: the zero part's, then the count part's.

        The shape is (n_rows, n_trees). With a 2-D y, the outputs follow each other.
        """
        parts = [part for pair in self._fitted_parts() for part in pair]
        features = Features(self, X, reset=False)
        return np.hstack(
            [
                part._leaves(features)
                if isinstance(part, BaseForest)
                else part.apply(features.plain()).reshape(features.n_rows, -1)
                for part in parts
            ]
        )

    @property
    def feature_importances_(self) -> Floats:
        """The parts' impurity importances, averaged. `oob_importance` is less biased."""
        parts = [part for pair in self._fitted_parts() for part in pair]
        return shares(np.sum([part.feature_importances_ for part in parts], axis=0))

    def oob_importance(
        self,
        X: MatrixLike,
        y: ArrayLike,
        feature_groups: Mapping[Hashable, Sequence[int | str]] | None = None,
    ) -> pd.DataFrame:
        """Measure the rise in each tree's out-of-bag loss when a feature is permuted.

        The zero part's loss is the Brier score, and the count part's the truncated Poisson
        deviance. Both use the weights and exposure given to `fit`.

        Parameters
        ----------
        X, y : arrays
            The training data, in the order given to `fit`.
        feature_groups : mapping from a name to columns, optional
            Permute each group's columns together. Columns are positions or feature names.

        Returns
        -------
        DataFrame
            The columns feature, part ("zero" or "count"), importance (the mean over trees) and
            standard_error (of that mean); first `output`, for a 2-D y.
        """
        parts = self._fitted_parts()
        features = Features(self, X, reset=False)
        table = importance_table(parts, features, check_counts(y, features.n_rows), feature_groups)
        return table if isinstance(self.regressor_, list) else table.drop(columns="output")


def _continue(fitted: Any, fresh: Any) -> Any:
    """Give a fitted part the new settings, so that it adds to its trees if it can."""
    if type(fitted) is not type(fresh) or "warm_start" not in fresh.get_params():
        return fresh
    return fitted.set_params(**fresh.get_params(deep=False) | {"warm_start": True})
