"""What a variable is compared by, if it is not data: a fitted model's parameters, or what a plot shows."""

from contextlib import suppress
from typing import Any

import numpy as np

from grader.values.tensors import tensor_parts

LABELS = "labels of the plot"  # a key of a plot's summary. An answer may have more than the reference.

# These say how a model was fitted, or from what kind of table, and not what it learned.
_INCIDENTAL = (
    "n_iter_",
    "feature_names_in_",
    "t_",
    "solver_",
    "singular_",
    "rank_",
    "n_features_in_",
    "labels_",
)
_SETTINGS = ("n_neighbors", "degree", "kernel")  # they decide predictions, and no fitted attribute shows them


def summary_of(value: Any) -> Any:
    """A value that is data, or is of no kind that is known here, is given as it is."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    if "matplotlib" in libraries and hasattr(value, "get_lines"):
        return _axes(value)
    if "matplotlib" in libraries and hasattr(value, "savefig"):
        return {f"axes {number}": _axes(axes) for number, axes in enumerate(value.axes, 1)}
    if "sklearn" in libraries and hasattr(value, "get_params"):
        return _estimator(value)
    if "statsmodels" in libraries and hasattr(value, "params"):
        return {"model": type(value.model).__name__, "params": value.params}
    if "datascience" in libraries and hasattr(value, "to_df"):
        return value.to_df()
    if "scipy" in libraries and hasattr(value, "toarray"):
        return value.toarray()
    tensor = tensor_parts(value)  # as an array, the grader need not import its library
    return tensor.content if tensor else value


def _estimator(model: Any) -> dict[str, Any]:
    summary: dict[str, Any] = {"model": type(model).__name__}
    if hasattr(model, "steps"):
        return summary | {
            f"step {number}": summary_of(step) for number, (_, step) in enumerate(model.steps, 1)
        }
    if hasattr(model, "best_estimator_"):
        return summary | {"best_estimator_": summary_of(model.best_estimator_)}
    summary |= {
        name: getattr(model, name) for name in _SETTINGS if isinstance(getattr(model, name, None), int | str)
    }
    for name in (*sorted(vars(model)), "feature_importances_"):
        with suppress(AttributeError, ValueError):
            if name.endswith("_") and not name.startswith("_") and name not in _INCIDENTAL:
                learned = getattr(model, name)
                if isinstance(learned, np.ndarray | np.generic | int | float) and not _holds_objects(learned):
                    summary[name] = learned
    if hasattr(model, "tree_"):
        summary["splits"] = model.tree_.feature, model.tree_.threshold
    if "cluster_centers_" in summary:  # the numbering of clusters is arbitrary
        centres = summary["cluster_centers_"]
        summary["cluster_centers_"] = centres[np.lexsort(centres.round(6).T[::-1])]
    return summary


def _holds_objects(value: Any) -> bool:
    return (
        isinstance(value, np.ndarray)
        and value.dtype.hasobject
        and not all(isinstance(one, str) for one in value.flat)
    )


def _axes(axes: Any) -> dict[str, Any]:
    """The data that it shows, and which labels it has. Colours, styles and wording are left to a person."""
    bars = [patch for patch in axes.patches if hasattr(patch, "get_height") and hasattr(patch, "get_x")]
    # Points are the same to a reader whether they were drawn by `scatter` or by `plot` with no line.
    dotted = [line for line in axes.get_lines() if line.get_linestyle() == "None"]
    points = [
        np.asarray(one.get_offsets()) for one in axes.collections if type(one).__name__ == "PathCollection"
    ]
    drawn: dict[str, list[Any]] = {
        "lines": [np.asarray(line.get_xydata()) for line in axes.get_lines() if line not in dotted],
        "points": [_in_order(one) for one in (*points, *(np.asarray(line.get_xydata()) for line in dotted))],
        "bars": [float(bar.get_height() if _is_upright(axes) else bar.get_width()) for bar in bars],
        "images": [np.asarray(image.get_array()) for image in axes.images],
    }
    for kind in ("lines", "points"):
        drawn[kind] = sorted(drawn[kind], key=lambda one: (one.shape, one.round(6).tolist()))
    labels = {
        "title": axes.get_title(),
        "x label": axes.get_xlabel(),
        "y label": axes.get_ylabel(),
        "legend": axes.get_legend(),
    }
    return {
        **{kind: items for kind, items in drawn.items() if items},
        "scales": f"{axes.get_xscale()} and {axes.get_yscale()}",
        LABELS: {name for name, label in labels.items() if label},
    }


def _is_upright(axes: Any) -> bool:
    return all(getattr(container, "orientation", None) != "horizontal" for container in axes.containers)


def _in_order(points: np.ndarray) -> np.ndarray:
    return points[np.lexsort(points.round(9).T[::-1])]
