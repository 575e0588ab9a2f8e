"""Arrays and data frames, in the forms that the native module reads."""

import warnings
from collections.abc import Hashable, Iterable
from datetime import date
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sobolev import _native

Array: TypeAlias = NDArray[np.float64]
Names: TypeAlias = Iterable[Hashable] | str | None
Cloud: TypeAlias = tuple[NDArray[Any], NDArray[Any] | None]
Column: TypeAlias = tuple[str, Array, list[str] | None]

SINGLE, DOUBLE = np.dtype(np.float32), np.dtype(np.float64)


def numbers(name: str, values: Any, dtype: np.dtype[Any] = DOUBLE) -> NDArray[Any]:
    """`values` as a row-major array, which is `values` itself if it already is one."""
    array = values
    if type(array) is not np.ndarray:
        if isinstance(array, str | PathLike):
            raise TypeError(f"{name} is a path: load the file first, as with pandas.read_csv")
        if np.ma.is_masked(array):
            raise ValueError(f"{name} has masked values: drop or fill them")
        if getattr(array, "requires_grad", False):
            raise TypeError(
                f"{name} requires a gradient: detach it, or use sobolev.torch.SamplesLoss"
            )
        array = np.asarray(array)
    if array.dtype.kind not in "fiubO":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    try:
        array = np.asarray(array, dtype, order="C")
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold real numbers: {error}") from None
    return array if array.flags.aligned else array.copy()


def points(name: str, values: Any, dtype: np.dtype[Any] = DOUBLE) -> NDArray[Any]:
    """One point in each row. A vector is points on a line, and further axes are flattened."""
    array = numbers(name, values, dtype)
    if array.ndim == 0 or array.size == 0:
        raise ValueError(f"{name} has no points: its shape is {array.shape}")
    return array if array.ndim == 2 else array.reshape(len(array), -1)


def vector(name: str, values: Any, count: int, dtype: np.dtype[Any] = DOUBLE) -> NDArray[Any]:
    array = numbers(name, values, dtype)
    if array.shape not in ((count,), (count, 1)):
        raise ValueError(f"{name} must have {count} numbers, and its shape is {array.shape}")
    return array.reshape(count)


def clouds(
    x: Any, y: Any, a: Any, b: Any, columns: Names
) -> tuple[tuple[Cloud, Cloud], bool, list[str] | None]:
    """Both clouds with their weights, whether they are in single precision, and frames' columns."""
    used = None
    if columns is not None or hasattr(x, "columns") or hasattr(y, "columns"):
        (x, y), used, notes = _native.pair(*frames(x, y, columns))
        for note in notes:
            warnings.warn(note, stacklevel=3)
    single = are_single(x, y, a, b)
    dtype = SINGLE if single else DOUBLE
    x, y = points("x", x, dtype), points("y", y, dtype)
    if x.shape[1] != y.shape[1]:
        raise ValueError(f"x has {x.shape[1]} columns, and y has {y.shape[1]}")
    a = a if a is None else vector("a", a, len(x), dtype)
    b = b if b is None else vector("b", b, len(y), dtype)
    return ((x, a), (y, b)), single, used


def are_single(*arrays: Any) -> bool:
    """Weights count too: they can be too small or too large for single precision."""
    for array in arrays:
        if array is not None and not (isinstance(array, np.ndarray) and array.dtype == SINGLE):
            return False
    return True


def frames(x: Any, y: Any, columns: Names) -> tuple[list[tuple[list[Column], bool]], list[str]]:
    """Both tables, and the names of the columns to use. None means all that are fit."""
    only = [
        str(name)
        for name in ([columns] if isinstance(columns, str) else [] if columns is None else columns)
    ]
    tables = [frame("x", x, only), frame("y", y, only)]
    if not only and not tables[0][1] and not tables[1][1]:
        # No column of an array is an index.
        only = [title for title, _, _ in max((columns for columns, _ in tables), key=len)]
    return tables, only


def frame(name: str, table: Any, only: list[str]) -> tuple[list[Column], bool]:
    """A table's columns, and whether they have names. An array's are named by their index."""
    if hasattr(table, "to_frame"):
        return [column(name, "0", table)], False
    if not hasattr(table, "columns"):
        return [
            (str(index), values, None) for index, values in enumerate(points(name, table).T)
        ], False
    if not hasattr(table, "items"):
        raise TypeError(f"{name} must be an array or a pandas frame: convert it with to_pandas()")
    wanted, titles = {folded(title) for title in only}, {folded(title) for title in table.columns}
    if missing := [title for title in only if folded(title) not in titles]:
        raise ValueError(f"{name} has no column `{missing[0]}`")
    chosen = (item for item in table.items() if not only or folded(item[0]) in wanted)
    return [column(name, str(title), series) for title, series in chosen], True


def folded(title: Hashable) -> str:
    return " ".join(str(title).lower().split())


def column(name: str, title: str, series: Any) -> Column:
    import pandas

    place = f"column `{title}` of {name}"
    if series.dtype == object:
        kind = pandas.api.types.infer_dtype(series)
        if kind in ("mixed", "mixed-integer"):
            raise TypeError(
                f"{place} mixes types: convert it with pandas.to_numeric or astype(str)"
            )
        is_number = kind in ("integer", "floating", "mixed-integer-float", "decimal", "boolean")
    else:
        is_number = series.dtype.kind in "fiubc" and series.dtype != "category"
    if is_number:
        values = series.to_numpy(na_value=np.nan) if series.hasnans else series.to_numpy()
        return title, numbers(place, values), None
    if series.dtype.kind == "m":
        return title, numbers(place, series.dt.total_seconds()), None
    codes, levels = pandas.factorize(series)
    # One gap turns the codes 1 and 2 into 1.0 and 2.0.
    texts = [
        str(int(level) if isinstance(level, float) and level.is_integer() else level)
        for level in levels
    ]
    # Gaps are one more category, except among dates, which must stay recognisable as such.
    if series.hasnans and not (len(levels) and isinstance(levels[0], date)):
        texts.append("(missing)")
    return title, (codes % max(len(texts), 1)).astype(DOUBLE), texts or [""]
