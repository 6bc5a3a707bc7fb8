"""The penalised likelihood in the weights and the residual correlation, and three ways up it."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from mixest._optimize.em import Ascent, accelerated_em
from mixest._optimize.parallel import run_tasks
from mixest._optimize.progress import Checkpoint, never
from mixest._optimize.quasi_newton import quasi_newton
from mixest._optimize.simplex import SimplexSolution, WeightsProblem, solve_weights
from mixest._types import Floats
from mixest.mash.correlation import STRUCTURES, best_correlation, is_definite
from mixest.mash.likelihood import Prior, likelihood_matrix, membership_of, second_moment
from mixest.mash.noise import Block, Effects, noise_of
from mixest.mash.patterns import Factor

MOST_LIKELIHOODS = 2 * 10**9
# EM on hundreds of near-equal components crawls; gains below this per row count as a stall.
_EM_STALL = 2e-6


@dataclass(frozen=True)
class MashFit:
    correlation: Floats
    weights: Floats
    gap: float
    trace: Floats
    converged: bool

    @property
    def objective(self) -> float:
        return float(self.trace[-1])


@dataclass(frozen=True)
class MashProblem:
    effects: Effects
    row_weights: Floats
    factors: list[Factor]
    grid: Floats
    null_penalty: float
    structure: str
    tol: float
    max_iter: int
    n_jobs: int | None
    stop: Checkpoint = never

    def __post_init__(self) -> None:
        if self.n_components * len(self.effects) > MOST_LIKELIHOODS:
            raise ValueError(
                f"{len(self.effects):,} rows by {self.n_components:,} components is more than the "
                f"{MOST_LIKELIHOODS:.0e} likelihoods that a fit may hold. Fit a random subset of "
                "the rows, then call posterior on all of them."
            )

    @property
    def n_components(self) -> int:
        return 1 + len(self.factors) * len(self.grid)

    def serial(self) -> MashProblem:
        """The same problem, fit to be sent to a worker."""
        return replace(self, n_jobs=None, stop=never)

    @cached_property
    def _column_weights(self) -> Floats:
        rows = np.concatenate([block.rows.ravel() for block in self.effects.blocks()])
        return self.row_weights[rows]

    def weights_problem(self, correlation: Floats) -> tuple[WeightsProblem, float]:
        """Return the convex problem in the weights, and the constant that it leaves out."""
        likelihoods, log_peaks = likelihood_matrix(
            self.effects, correlation, self.factors, self.grid, self.n_jobs
        )
        pseudo_counts = np.zeros(self.n_components)
        pseudo_counts[0] = self.null_penalty
        constant = self._column_weights @ log_peaks + self.row_weights @ self.effects.log_jacobians
        return WeightsProblem(likelihoods, self._column_weights, pseudo_counts), float(constant)

    def best_weights(
        self,
        correlation: Floats,
        start: Floats | None,
        max_iter: int = 1000,
        stop: Checkpoint = never,
    ) -> SimplexSolution:
        problem, constant = self.weights_problem(correlation)
        found = solve_weights(problem, start, tol=self.tol, max_iter=max_iter, stop=stop)
        return replace(found, objective=found.objective + constant, trace=found.trace + constant)

    def gradient(self, correlation: Floats, weights: Floats) -> Floats:
        """The gradient in the correlation; at the best weights, that of the profile too."""
        prior = Prior(self.factors, self.grid, weights)
        tasks = (
            partial(_block_gradient, block, self.row_weights[block.rows], correlation, prior)
            for block in self.effects.blocks()
        )
        return sum(run_tasks(tasks, self.n_jobs), np.zeros_like(correlation))

    def m_step(self, correlation: Floats, weights: Floats) -> Floats:
        # By Fisher's identity, the gradient holds the expected second moment of the noise.
        excess = correlation @ self.gradient(correlation, weights) @ correlation
        moment = correlation + (excess + excess.T) / self.row_weights.sum()
        return best_correlation(moment, correlation, STRUCTURES[self.structure])


def _block_gradient(block: Block, row_weights: Floats, correlation: Floats, prior: Prior) -> Floats:
    noise = noise_of(block, correlation)
    membership = membership_of(noise, prior)
    means = np.zeros_like(noise.effect_pull)
    moment = np.zeros_like(noise.effect_precision)
    for spectrum, shares in zip(membership.spectra, membership.shares, strict=True):
        if len(support := spectrum.factor.support):
            means[..., support] += spectrum.mean_coefficients(shares) @ spectrum.basis.mT
            moment[:, support[:, None], support] += second_moment(spectrum, shares * row_weights)
    reach = noise.precision if noise.embedding is None else noise.precision @ noise.embedding
    weighted_pull = noise.pull * row_weights[..., None]
    cross = weighted_pull.mT @ (noise.pull / 2 - means @ reach.mT)
    scores = cross + cross.mT + reach @ moment @ reach.mT
    scores -= row_weights.sum(axis=1)[:, None, None] * noise.precision
    return np.einsum("gi,gij,gj->ij", block.errors, scores, block.errors) / 2


class _Profile:
    """The objective with the weights at their best, each solve starting from the best so far."""

    def __init__(self, problem: MashProblem, weights: Floats | None) -> None:
        self.problem = problem
        self.start = weights
        self.best: tuple[Floats, SimplexSolution] | None = None

    def solve(self, correlation: Floats) -> SimplexSolution:
        start = self.start if self.best is None else self.best[1].weights
        solution = self.problem.best_weights(correlation, start)
        if self.best is None or solution.objective >= self.best[1].objective:
            self.best = correlation, solution
        return solution

    def evaluate(self, correlation: Floats) -> tuple[float, Floats]:
        if not is_definite(correlation):
            return -np.inf, correlation
        solution = self.solve(correlation)
        return solution.objective, self.problem.gradient(correlation, solution.weights)

    def em_step(self, points: Floats) -> tuple[Floats, Floats]:
        (correlation,) = points
        if not is_definite(correlation):
            return np.array([-np.inf]), points
        solution = self.solve(correlation)
        update = self.problem.m_step(correlation, solution.weights)
        return np.array([solution.objective]), update[None]

    def result(self, ascent: Ascent) -> MashFit:
        assert self.best is not None
        correlation, solution = self.best
        trace = np.append(ascent.trace[:-1], solution.objective)
        converged = ascent.converged and solution.converged
        return MashFit(correlation, solution.weights, solution.gap, trace, converged)


def fit_weights(problem: MashProblem, correlation: Floats, weights: Floats | None) -> MashFit:
    """Plain mash: the best weights under a fixed correlation."""
    found = problem.best_weights(correlation, weights, problem.max_iter, problem.stop)
    return MashFit(correlation, found.weights, found.gap, found.trace, found.converged)


def fit_by_profile(problem: MashProblem, correlation: Floats, weights: Floats | None) -> MashFit:
    """Quasi-Newton steps on the profile likelihood."""
    profile = _Profile(problem, weights)
    scoring, total = STRUCTURES[problem.structure], problem.row_weights.sum()
    ascent = quasi_newton(
        profile.evaluate,
        lambda point, gradient: scoring(point, gradient) / total,
        correlation,
        tol=problem.tol,
        max_iter=problem.max_iter,
        stop=problem.stop,
    )
    return profile.result(ascent)


def fit_by_alternation(
    problem: MashProblem, correlation: Floats, weights: Floats | None
) -> MashFit:
    """Solve for the weights, take an M-step in the correlation, and repeat."""
    profile = _Profile(problem, weights)
    (ascent,) = accelerated_em(
        profile.em_step,
        correlation[None],
        tol=problem.tol,
        max_iter=problem.max_iter,
        stop=problem.stop,
    )
    return profile.result(ascent)


def joint_em(problem: MashProblem, correlation: Floats, weights: Floats | None) -> MashFit:
    """EM on the weights and the correlation together, until it stalls."""
    size = problem.n_components

    def unpack(point: Floats) -> tuple[Floats, Floats]:
        counts = np.maximum(point[:size] ** 2, 1e-30)
        return point[size:].reshape(correlation.shape), counts / counts.sum()

    def step(points: Floats) -> tuple[Floats, Floats]:
        current, shares = unpack(points[0])
        if not is_definite(current):
            return np.array([-np.inf]), points
        convex, constant = problem.weights_problem(current)
        densities = convex.densities(shares)
        update = np.append(
            np.sqrt(convex.em_update(shares, densities)), problem.m_step(current, shares)
        )
        return np.array([convex.objective(shares, densities) + constant]), update[None]

    start = np.append(np.sqrt(np.full(size, 1 / size) if weights is None else weights), correlation)
    stall = max(problem.tol, _EM_STALL * float(problem.row_weights.sum()))
    (ascent,) = accelerated_em(
        step, start[None], tol=stall, max_iter=problem.max_iter // 2, stop=problem.stop
    )
    return MashFit(*unpack(ascent.point), np.inf, ascent.trace, False)


def fit_by_joint_em(problem: MashProblem, correlation: Floats, weights: Floats | None) -> MashFit:
    """The joint EM, with a finish on the profile, since EM cannot certify its weights."""
    early = joint_em(problem, correlation, weights)
    remaining = replace(problem, max_iter=problem.max_iter - len(early.trace) + 1)
    late = fit_by_profile(remaining, early.correlation, None)
    return replace(late, trace=np.append(early.trace[:-1], late.trace))


METHODS = {"auto": fit_by_profile, "squarem": fit_by_joint_em, "alternating": fit_by_alternation}
