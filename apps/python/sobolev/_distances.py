"""One distance, or a whole solution."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias, cast

from numpy.typing import ArrayLike

from sobolev import _inputs, _native
from sobolev._inputs import Array, Names

TransportMetric: TypeAlias = Literal["sinkhorn", "sinkhorn-sharp", "entropic", "transport-cost"]
Metric: TypeAlias = (
    TransportMetric | Literal["energy", "mmd", "wasserstein", "cramer", "sobolev", "fisher"]
)


def distance(
    x: ArrayLike,
    y: ArrayLike,
    metric: Metric = "sinkhorn",
    *,
    epsilon: float | None = None,
    p: float | None = None,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    cosine: bool = False,
    tau: float | None = None,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    sigma: float | None = None,
    seed: int | None = None,
    columns: Names = None,
) -> float:
    """The distance between two samples, each with one point in each row.

    Args:
        x, y: Arrays or pandas frames. Frames' columns pair up by name; text, date and index
            columns are left out with a warning.
        metric: `sinkhorn` is the debiased Sinkhorn divergence, `entropic` the regularised cost
            and `transport-cost` the plan's cost alone. `wasserstein` and `cramer` take one column.
        epsilon: The regularisation, in the cost's units. By default the typical cost over 20.
        p: The cost is |x − y|**p, with no factor ½. By default 2, or 1 for `energy`.
        a, b: The points' weights. They are normalised unless `tau` is given.
        cosine: Makes the cost 1 − cos(x, y).
        tau: The weight of the marginals' KL penalties, for unbalanced transport.
        tolerance: The L1 error of the marginals to reach. The default gives about four digits.
        max_iterations: The limit for each solve, by default 100,000.
        sigma: The kernel's width for `mmd`, `sobolev` and `fisher`. By default the median distance.
        seed: The source of the random features of `sobolev` and `fisher`.
        columns: The columns to use: a frame's names, or an array's indices.

    Raises:
        ValueError: A value is not finite, shapes disagree, or an option does not suit the metric.
        NotConvergedError: The tolerance was not reached.
    """
    clouds, single, _ = _inputs.clouds(x, y, a, b, columns)
    return _native.distance(
        clouds, single, (metric, p, cosine, epsilon, tau, tolerance, max_iterations, sigma, seed)
    )


@dataclass(frozen=True, eq=False)
class Solution:
    """A solved transport problem.

    Attributes:
        value: The metric's value.
        epsilon: The ε that was used. Gradients treat it as a constant.
        iterations, residual: The iterations of all solves, and their largest residual.
        f, g: The potentials: plan[i, j] = a[i]·b[j]·exp((f[i] + g[j] − cost[i, j])/ε).
        grad_x, grad_y: The value's gradients with respect to the points. After `solve_matrix`,
            `grad_x` is the gradient with respect to the costs, and `grad_y` is empty.
        grad_a, grad_b: Its gradients with respect to the weights, as they were given.
        columns: For frames, the columns that were used, in the order of `grad_x` and `grad_y`.
    """

    value: float
    epsilon: float
    iterations: int
    residual: float
    f: Array = field(repr=False)
    g: Array = field(repr=False)
    _grad_x: Array = field(repr=False)
    grad_y: Array = field(repr=False)
    grad_a: Array = field(repr=False)
    grad_b: Array = field(repr=False)
    columns: list[str] | None = field(repr=False)
    _solved: _native.Solved = field(repr=False)

    @cached_property
    def grad_x(self) -> Array:
        """The value's gradient with respect to x, or after `solve_matrix` to the costs."""
        return self._grad_x if self._grad_x.size else self.plan

    @cached_property
    def plan(self) -> Array:
        """The plan between x and y. Only this takes memory for every pair, once it is asked for."""
        return self._solved.plan()

    def apply(self, vector: ArrayLike, *, transpose: bool = False) -> Array:
        """`plan @ vector`, or `plan.T @ vector`, without storing the plan."""
        count = len(self.f if transpose else self.g)
        return self._solved.apply(_inputs.vector("vector", vector, count), transpose)

    def means(self, values: ArrayLike) -> Array:
        """The mean of `values` where each point of x sends its mass. `means(y)` moves x onto y.

        A frame that has all of `columns` is cut down to them, in their order.
        """
        named = {_inputs.folded(title): title for title in getattr(values, "columns", ())}
        if self.columns and all(_inputs.folded(title) in named for title in self.columns):
            values = cast(Any, values)[[named[_inputs.folded(title)] for title in self.columns]]
        rows = _inputs.points("values", values)
        if len(rows) != len(self.g):
            raise ValueError(f"values must have {len(self.g)} rows, and has {len(rows)}")
        return self._solved.means(rows)


def _solution(solved: _native.Solved, columns: list[str] | None) -> Solution:
    f, g, grad_x, grad_y, grad_a, grad_b = solved.arrays
    return Solution(*solved.figures, f, g, grad_x, grad_y, grad_a, grad_b, columns, solved)


def solve(
    x: ArrayLike,
    y: ArrayLike,
    metric: TransportMetric = "sinkhorn",
    *,
    epsilon: float | None = None,
    p: float | None = None,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    cosine: bool = False,
    tau: float | None = None,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    columns: Names = None,
) -> Solution:
    """The value of `distance` with its potentials, plan and gradients, from one solve."""
    clouds, single, used = _inputs.clouds(x, y, a, b, columns)
    options = (metric, p, cosine, epsilon, tau, tolerance, max_iterations, None, None)
    return _solution(_native.solve(clouds, single, options), used)


def solve_matrix(
    costs: ArrayLike,
    metric: Literal["entropic", "transport-cost"] = "entropic",
    *,
    epsilon: float | None = None,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    tau: float | None = None,
    tolerance: float | None = None,
    max_iterations: int | None = None,
) -> Solution:
    """As `solve`, for a matrix of costs. `a` weighs its rows and `b` its columns."""
    single = _inputs.are_single(costs, a, b)
    dtype = _inputs.SINGLE if single else _inputs.DOUBLE
    matrix = _inputs.numbers("costs", costs, dtype)
    if matrix.ndim != 2:
        raise ValueError(f"costs must be a matrix, and its shape is {matrix.shape}")
    first, second = [
        (matrix, None if given is None else _inputs.vector(name, given, count, dtype))
        for name, given, count in zip("ab", (a, b), matrix.shape, strict=True)
    ]
    options = (metric, None, False, epsilon, tau, tolerance, max_iterations, None, None)
    return _solution(_native.solve_matrix((first, second), single, options), None)
