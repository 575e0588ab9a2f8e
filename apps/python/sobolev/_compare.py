"""The two-sample test."""

import warnings
from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from sobolev import _inputs, _native
from sobolev._distances import Metric
from sobolev._inputs import Array, Names


@dataclass(frozen=True, eq=False)
class Comparison:
    """The result of `compare`.

    Attributes:
        value: The statistic, on columns brought to one scale.
        p_value: The share of relabellings, the true one included, that differ as much.
        columns: Each column's share of the difference, largest first. It means little unless the
            p-value is small. An array's columns are named "0", "1" and so on.
        left_out: The columns that were not tested, each with the reason.
        critic_x, critic_y: The Sobolev critic at each row. It is high where x has more rows.
    """

    value: float
    p_value: float
    columns: dict[str, float]
    left_out: dict[str, str]
    critic_x: Array = field(repr=False)
    critic_y: Array = field(repr=False)


def compare(
    x: ArrayLike,
    y: ArrayLike,
    metric: Metric = "sobolev",
    *,
    permutations: int = 999,
    seed: int = 0,
    columns: Names = None,
) -> Comparison:
    """Tests whether the rows of x and of y have one distribution, and says where they differ.

    Args:
        x, y: Arrays or pandas frames. Frames' columns pair up by name, and their text and
            categorical columns are categories.
        metric: The statistic: any but `wasserstein` and `cramer`.
        permutations: The random relabellings. The least p-value is 1/(permutations + 1).
        seed: The source of the features and the relabellings.
        columns: The columns to use: a frame's names, or an array's indices.
    """
    found = _native.compare(*_inputs.frames(x, y, columns), metric, permutations, seed)
    for note in found.notes:
        warnings.warn(note, stacklevel=2)
    critic_x, critic_y = found.critic()
    return Comparison(
        *found.figures(), dict(found.columns()), dict(found.left_out()), critic_x, critic_y
    )
