"""Proximal Newton steps along an elastic net path, each solved by coordinate descent."""

from collections.abc import Iterator

import numpy as np

from zaptree._typing import Bools, Floats
from zaptree.linear._descent import Columns, descend
from zaptree.linear._problem import Problem, safe_exp, step_length

MAX_SWEEPS = 1000  # in one Newton step


class ElasticNetProblem(Problem):
    """The problem with an L1 share above zero."""

    fold_tol = 3e-4

    def default_range(self, weights: Floats) -> tuple[float, float]:
        null = _Fit(self, weights, self.start(weights))
        null.converge(np.finfo(float).max ** 0.5, 1e-8)
        varies = self.design.penalized & (self.design.mean_squares > 0)
        pull, spread = np.abs(null.gradient[varies]), np.sqrt(self.design.mean_squares[varies])
        pull = np.maximum(pull, 1e-8 * spread * null.mean_count)  # y may be met already
        strongest = 1.000001 * pull.max() / self.l1_ratio
        # Columns on a small scale enter late, so measure the path's end by them.
        entry = min(pull.max(), (pull / spread).max() * np.quantile(spread, 0.1, method="lower"))
        return strongest, entry / max(self.l1_ratio, 0.05) * (1e-2 if self.design.is_wide else 1e-3)

    def solve(self, weights: Floats, alphas: Floats, tol: float) -> Floats:
        fit = _Fit(self, weights, self.start(weights))
        for alpha in alphas[:-1]:
            fit.converge(alpha, self.fold_tol)
        self.n_unconverged += not fit.converge(alphas[-1], tol)
        return fit.coefs

    def paths(self, folds: list[Floats], alphas: Floats, starts: list[Floats]) -> Iterator[Floats]:
        for weights, start in zip(folds, starts, strict=True):
            fit = _Fit(self, weights, start)
            path = np.empty((len(alphas), len(start)))
            for k, alpha in enumerate(alphas):
                guess = None
                if k >= 2:
                    # The path is nearly straight, except where a column enters or leaves.
                    reach = (alpha - alphas[k - 1]) / (alphas[k - 1] - alphas[k - 2])
                    guess = path[k - 1] + min(reach, 1) * (path[k - 1] - path[k - 2])
                    guess[guess * path[k - 1] <= 0] = 0
                self.n_unconverged += not fit.converge(alpha, self.fold_tol, guess)
                path[k] = fit.coefs
            yield path.T


class _Fit:
    """One fold's coefficients, with the loss's derivatives there."""

    def __init__(self, problem: Problem, weights: Floats, start: Floats) -> None:
        self.problem, self.design, self.weights = problem, problem.design, weights
        self.counts = weights * problem.y
        self.mean_count = self.counts.sum()
        self.coefs = start.copy()
        self.log_mean = self.design.dot(start) + problem.offset
        self._differentiate()

    def converge(self, alpha: float, tol: float, guess: Floats | None = None) -> bool:
        """Move to the optimum for this penalty, and tell whether it was reached."""
        design, ratio = self.design, self.problem.l1_ratio
        l1, l2 = alpha * ratio, alpha * (1 - ratio)
        limit = float(self.problem.squared_limit(self.mean_count, tol))
        l1_each, l2_each = l1 * design.penalized, l2 * design.penalized
        bends = np.maximum(design.mean_squares * self.mean_count + l2_each, np.finfo(float).tiny)
        last_error, strictness = np.inf, 1.0
        for iteration in range(self.problem.max_iter + 1):
            slope = self.gradient + l2_each * self.coefs
            active = self.coefs != 0
            excess = np.where(
                active, np.abs(slope + np.copysign(l1_each, self.coefs)), np.abs(slope) - l1_each
            )
            errors = np.maximum(excess, 0) ** 2 / bends
            error = errors.max()
            if error <= limit or iteration == self.problem.max_iter:
                break
            target = max(error * min(1e-2, max(error / self.mean_count, 1e-6)), limit / 3)
            # Small moves of many linked columns can hide a large error: then ask for smaller ones.
            strictness = strictness / 10 if error > last_error / 2 else strictness
            self._step(active | (excess > 0), l1, l2, strictness * target, guess)
            last_error, guess = error, None
        self.problem.n_iter = iteration
        return error <= limit

    def _step(
        self, working: Bools, l1: float, l2: float, target: float, guess: Floats | None
    ) -> None:
        design, n_free = self.design, self.design.n_free
        working[:n_free] = False
        chosen = np.flatnonzero(working)
        # Whitened, the unpenalised columns are solved exactly in each sweep.
        whitening = design.free_whitening(self.curvature)
        gradient = np.concatenate([self.gradient[:n_free] @ whitening, self.gradient[chosen]])
        before = np.concatenate([np.zeros(n_free), self.coefs[chosen]])
        after = before.copy()
        if guess is not None:
            after[n_free:] = guess[chosen]

        parts = []
        for block, columns in zip(design.blocks, design.slices, strict=True):
            if block is design.blocks[0]:
                table, own, penalties = (whitening.T @ design.free.T).T, np.arange(n_free), (0, 0)
                span = columns
            else:
                first, last = np.searchsorted(chosen, [columns.start, columns.stop])
                table, own, penalties = block.table, chosen[first:last] - columns.start, (l1, l2)
                span = slice(n_free + first, n_free + last)
            if len(own):
                model = self.curvature, gradient[span], before[span], after[span], *penalties
                parts.append(Columns(table, block.rows, own, *model))

        def change() -> Floats:
            return np.sum([part.change() for part in parts], axis=0)

        descend(parts, self.curvature, change(), target, MAX_SWEEPS)
        moved, step, old = change(), after[n_free:] - before[n_free:], before[n_free:]
        slope = gradient @ (after - before) + l2 * old @ step
        slope += l1 * (np.abs(after[n_free:]) - np.abs(old)).sum()
        length = step_length(self.curvature, moved, slope, l2 * step @ step / 2)
        self.coefs[:n_free] += length * whitening @ after[:n_free]
        self.coefs[chosen] += length * step
        self.log_mean += length * moved
        self._differentiate()

    def _differentiate(self) -> None:
        self.curvature = self.weights * safe_exp(self.log_mean)
        self.gradient = self.design.transposed_dot(self.curvature - self.counts)
