"""Proximal Newton steps along an elastic net path, each solved by coordinate descent."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from zaptree._typing import Floats
from zaptree.linear._descent import Columns, descend
from zaptree.linear._problem import FOLD_BATCH, Problem, safe_exp, step_length

MAX_SWEEPS = 1000  # in one Newton step
WARM_START_STRIDE = 3  # of the penalties on the way to a final fit
OVERWHELMING = 1e100  # a penalty that leaves only the unpenalised columns


class ElasticNetProblem(Problem):
    """The problem with an L1 share above zero."""

    fold_tol = 3e-4

    def default_range(self, weights: Floats) -> tuple[float, float]:
        (null,) = self._begin([weights], [self.start(weights)])
        self._converge([null], OVERWHELMING, 1e-8)
        varies = self.design.penalized & (self.design.mean_squares > 0)
        pull, spread = np.abs(null.gradient[varies]), np.sqrt(self.design.mean_squares[varies])
        pull = np.maximum(pull, 1e-8 * spread * null.mean_count)  # y may be met already
        strongest = 1.000001 * pull.max() / self.l1_ratio
        # Columns on a small scale enter late, so measure the path's end by them.
        entry = min(pull.max(), (pull / spread).max() * np.quantile(spread, 0.1, method="lower"))
        return strongest, entry / max(self.l1_ratio, 0.05) * (1e-2 if self.design.is_wide else 1e-3)

    def solve(self, weights: Floats, alphas: Floats, tol: float) -> Floats:
        fits = self._begin([weights], [self.start(weights)])
        for alpha in alphas[:-1:WARM_START_STRIDE]:
            self._converge(fits, alpha, self.fold_tol)
        self.n_unconverged += self._converge(fits, alphas[-1], tol)
        return fits[0].coefs

    def paths(self, folds: list[Floats], alphas: Floats, starts: list[Floats]) -> Iterator[Floats]:
        for first in range(0, len(folds), FOLD_BATCH):
            batch = slice(first, first + FOLD_BATCH)
            fits = self._begin(folds[batch], starts[batch])
            solved, coefs = [], np.array(starts[batch])
            for k, alpha in enumerate(alphas):
                self.n_unconverged += self._converge(fits, alpha, self.fold_tol)
                before, coefs = coefs, np.array([fit.coefs for fit in fits])
                solved.append(sparse.csr_array(coefs))
                if 0 < k < len(alphas) - 1:
                    # The path is nearly straight, except where a column enters or leaves.
                    reach = min(1, (alphas[k + 1] - alpha) / (alpha - alphas[k - 1]))
                    for fit, guess in zip(fits, coefs + reach * (coefs - before), strict=True):
                        fit.guess = guess * (guess * fit.coefs > 0)
            stacked = sparse.vstack(solved, format="csr")
            for k in range(len(fits)):
                yield stacked[k :: len(fits)].toarray().T

    def _begin(self, folds: list[Floats], starts: list[Floats]) -> "list[_Fit]":
        fits = [_Fit(self, weights, start) for weights, start in zip(folds, starts, strict=True)]
        self._differentiate(fits)
        return fits

    def _converge(self, fits: "list[_Fit]", alpha: float, tol: float) -> int:
        """Move each fit to its optimum for this penalty, and return how many fell short."""
        l1, l2 = alpha * self.l1_ratio, alpha * (1 - self.l1_ratio)
        for fit in fits:
            fit.aim(tol)
        for iteration in range(self.max_iter + 1):
            fits = [fit for fit in fits if not fit.is_optimal(l1, l2)]
            if not fits or iteration == self.max_iter:
                break
            for fit in fits:
                fit.step(l1, l2)
            self._differentiate(fits)
        self.n_iter = iteration
        return len(fits)

    def _differentiate(self, fits: "list[_Fit]") -> None:
        # The folds advance together so that the markers are read from memory once for all.
        residuals = np.array([fit.curvature - fit.counts for fit in fits]).T
        gradients = np.ascontiguousarray(self.design.transposed_dot(residuals).T)
        for fit, gradient in zip(fits, gradients, strict=True):
            fit.gradient = gradient


class _Fit:
    """One fold's coefficients, with the loss's derivatives there."""

    gradient: Floats

    def __init__(self, problem: Problem, weights: Floats, start: Floats) -> None:
        self.problem, self.design, self.weights = problem, problem.design, weights
        self.counts = weights * problem.y
        self.mean_count = self.counts.sum()
        self.coefs = start.copy()
        self.guess: Floats | None = None  # where the next descent begins
        self.log_mean = self.design.dot(start) + problem.offset
        self.curvature = weights * safe_exp(self.log_mean)

    def aim(self, tol: float) -> None:
        """Prepare for a new penalty."""
        self.limit = float(self.problem.squared_limit(self.mean_count, tol))
        self.error, self.strictness = np.inf, 1.0

    def is_optimal(self, l1: float, l2: float) -> bool:
        """Test the optimality conditions, and note the columns that a step has to work on."""
        design = self.design
        working = (self.coefs != 0) | (np.abs(self.gradient) > l1) | ~design.penalized
        columns = np.flatnonzero(working)
        coefs, penalized = self.coefs[columns], design.penalized[columns]
        slope = self.gradient[columns] + l2 * penalized * coefs
        excess = slope + l1 * penalized * np.sign(np.where(coefs == 0, -slope, coefs))
        bends = design.mean_squares[columns] * self.mean_count + l2 * penalized
        error = (excess**2 / bends).max(initial=0)
        # Small moves of many linked columns can hide a large error: then ask for smaller ones.
        if error > self.error / 2:
            self.strictness /= 10
        self.error, self.chosen = error, columns[penalized]
        return error <= self.limit

    def step(self, l1: float, l2: float) -> None:
        """Take one Newton step in the unpenalised and the chosen columns."""
        design, n_free, chosen = self.design, self.design.n_free, self.chosen
        # Whitened, the unpenalised columns are solved exactly in each sweep.
        whitening = design.free_whitening(self.curvature)
        gradient = np.concatenate([self.gradient[:n_free] @ whitening, self.gradient[chosen]])
        before = np.concatenate([np.zeros(n_free), self.coefs[chosen]])
        after = before.copy()
        if self.guess is not None:
            after[n_free:], self.guess = self.guess[chosen], None

        free = np.dot(whitening.T, design.free.T).T
        pieces = [(free, design.blocks[0].rows, np.arange(n_free), slice(n_free), 0.0, 0.0)]
        for block, columns in zip(design.blocks[1:], design.slices[1:], strict=True):
            first, last = np.searchsorted(chosen, [columns.start, columns.stop])
            own, span = chosen[first:last] - columns.start, slice(n_free + first, n_free + last)
            pieces.append((block.table, block.rows, own, span, l1, l2))
        parts = [
            Columns(table, rows, own, self.curvature, gradient[at], before[at], after[at], *penalty)
            for table, rows, own, at, *penalty in pieces
            if len(own)
        ]

        def change() -> Floats:
            return np.sum([part.change() for part in parts], axis=0)

        # Solving a step far beyond the accuracy of its quadratic model would be waste.
        target = max(
            self.error * min(1e-2, max(self.error / self.mean_count, 1e-6)), self.limit / 3
        )
        descend(parts, self.curvature, change(), self.strictness * target, MAX_SWEEPS)
        moved, step, old = change(), after[n_free:] - before[n_free:], before[n_free:]
        slope = gradient @ (after - before) + l2 * old @ step
        slope += l1 * (np.abs(after[n_free:]) - np.abs(old)).sum()
        length = step_length(self.curvature, moved, slope, float(l2 * step @ step / 2))
        self.coefs[:n_free] += length * whitening @ after[:n_free]
        self.coefs[chosen] += length * step
        self.log_mean += length * moved
        self.curvature = self.weights * safe_exp(self.log_mean)
