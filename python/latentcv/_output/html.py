"""Renders a result as a self-contained HTML page, or as the view that a notebook shows."""

import base64
import io
from collections.abc import Iterator
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from .._pipelines.wording import grid_value
from .._results.base import Result
from .._results.flat import CVResult
from .._results.nested import NestedCVResult
from .._support import generics
from .._support.files import FilePath, check_path, replacing
from .._support.text import label_text
from .recipes import ranking_note
from .variables import stability_sentences

_PAGE_ROWS, _NOTEBOOK_ROWS, _MAX_COLUMNS = 5000, 30, 30
_PANEL_INCHES, _DPI = (4.9, 4.0), 150  # at a phone's width, labels are then 10 pixels high
# Every rule is scoped, and colours are inherited, to suit any notebook theme.
_STYLE = """<style>
.latentcv pre { white-space: pre-wrap; overflow-wrap: anywhere; font-size: 13px; line-height: 1.45;
  padding: 12px; border-left: 4px solid #0072b2; background: #8881; }
.latentcv p, .latentcv dd, .latentcv h1 { overflow-wrap: anywhere; }
.latentcv summary { cursor: pointer; font-weight: 600; margin: 14px 0 6px; }
.latentcv .scroll { overflow: auto; max-height: 420px; }
.latentcv table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
.latentcv th, .latentcv td { padding: 3px 12px; text-align: right; white-space: nowrap;
  border-bottom: 1px solid #8884; }
.latentcv .text { text-align: left; }
.latentcv .note { font-size: 13px; opacity: 0.75; margin: 4px 0; }
</style>"""
_PAGE_STYLE = """<style>
body { font: 15px/1.55 system-ui, sans-serif; color: #1a1a1a; background: #fff; max-width: 1000px;
  margin: 32px auto; padding: 0 20px; text-size-adjust: 100%; -webkit-text-size-adjust: 100%; }
.panels { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(400px, 100%), 1fr));
  gap: 24px 48px; align-items: start; }
.panels img { width: 100%; max-width: 480px; break-inside: avoid; }
thead th { position: sticky; top: 0; background: #fff; }
dt { font-weight: 600; }
@media (max-width: 600px) {
  body { margin: 16px auto; padding: 0 10px; }
  h1 { font-size: 24px; }
  dd { margin-left: 16px; }
  .latentcv pre { white-space: pre; overflow-x: auto; font-size: 12px; padding: 8px; }
  .latentcv table { width: max-content; }
  .latentcv th, .latentcv td { padding: 3px 6px; }
  .latentcv .text { white-space: normal; overflow-wrap: anywhere; max-width: 40vw; }
}
@media print {
  .latentcv .scroll { max-height: none; }
  .panels { grid-template-columns: 1fr 1fr; }
}
</style>"""


@generics.html_fragment.register
def _fragment(result: Result) -> str:
    """The summary, with the paragraph and tables folded away. It needs no matplotlib."""
    methods = _details("Methods", f"<p>{escape(result.report())}</p>", is_open=False)
    tables = [
        _details(title, _note(note) + _table(frame, _NOTEBOOK_ROWS), is_open=False)
        for title, note, frame in _tables(result)
    ]
    return _STYLE + _wrap(_summary(result), methods, *tables)


@generics.html_page.register
def _write_page(result: Result, path: FilePath) -> None:
    check_path(path)
    title = "Nested cross-validation" if isinstance(result, NestedCVResult) else "Cross-validation"
    tables = [
        _details(name, _note(note) + _table(frame, _PAGE_ROWS))
        for name, note, frame in _tables(result)
    ]
    definitions = "".join(
        f"<dt>{escape(name)}</dt><dd>{escape(text)}</dd>"
        for name, text in result.metric_definitions.items()
    )
    body = _wrap(
        f"<h1>{title}</h1>",
        _summary(result),
        f"<h2>Figures</h2>{_figures(result)}",
        f"<h2>Methods</h2><p>{escape(result.report())}</p>",
        "<h2>Tables</h2>",
        *tables,
        _details("Variable importance", _importance(result)),
        _details("What the metrics mean", f"<dl>{definitions}</dl>"),
    )
    page = (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title>{_STYLE}{_PAGE_STYLE}</head><body>{body}</body></html>\n"
    )
    with replacing(path) as file:
        file.write(page.encode(errors="backslashreplace"))


def _wrap(*parts: str) -> str:
    # Without these classes, notebooks typeset a name such as $x$.
    return '<div class="latentcv tex2jax_ignore mathjax_ignore">' + "\n".join(parts) + "</div>"


def _summary(result: Result) -> str:
    return f"<pre>{escape(str(result))}</pre>"


def _details(title: str, content: str, *, is_open: bool = True) -> str:
    return f"<details{' open' if is_open else ''}><summary>{title}</summary>{content}</details>"


def _note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>' if text else ""


def _figures(result: Result) -> str:
    """One image per panel, so that a narrow screen stacks them and does not shrink them."""
    from ..plots._overview import separate_panels

    images = []
    for figure in separate_panels(result, _PANEL_INCHES):
        image, ax = io.BytesIO(), figure.axes[0]
        # A tight box takes in a legend that is wider than the panel.
        figure.savefig(
            image, format="png", dpi=_DPI, bbox_inches="tight", metadata={"Software": None}
        )
        text = f"{ax.get_title('left')}: {ax.get_ylabel()} against {ax.get_xlabel()}"
        data = base64.b64encode(image.getvalue()).decode()
        images.append(f'<img alt="{escape(text)}" src="data:image/png;base64,{data}">')
    return f'<div class="panels">{"".join(images)}</div>'


def _importance(result: Result) -> str:
    from ..plots._sources import importance_table

    try:
        table = importance_table(result)
    except ValueError as error:
        return _note(str(error))
    note = "Of the model fitted to all samples."
    if "n_folds" in table and table["n_folds"].any():
        note = "Means and standard deviations (_sd) over the outer training sets."
    if result.positive is not None:
        note += f" Coefficients point towards {result.positive}."
    if isinstance(result, NestedCVResult) and result._selects_variables and "frequency" in table:
        # It comes early, because a table of many classes loses its last columns.
        table = table[["frequency", *table.columns.drop("frequency")]]
        table = table.sort_values(["frequency", "vip"], ascending=False)
        note += (
            " frequency is the share of them that use the variable. Sorted by that, then by VIP."
        )
        note = " ".join([note, *stability_sentences(result)])
    elif "vip" in table:
        table, note = table.sort_values("vip", ascending=False), f"{note} Sorted by VIP."
    return _note(note) + _table(table.reset_index(allow_duplicates=True), _PAGE_ROWS)


def _tables(result: Result) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """The title, note and contents of each table of a result."""
    if isinstance(result, CVResult | NestedCVResult) and result.settings.recipes.count > 1:
        best = "count and size" if len(result.settings.sizes) > 1 else "count"
        note = f"Best first, each at its best {best}: {ranking_note(result)}."
        yield (
            "Recipes",
            note,
            result.recipes.drop(columns="candidate").reset_index(allow_duplicates=True),
        )
    if isinstance(result, CVResult):
        yield "Candidates", "se is the standard error of the aggregate in use.", result.curve
    elif isinstance(result, NestedCVResult):
        yield from _nested_tables(result)
    if len(audit := result.audit):
        yield "Audit", "Fits that were degenerate, ran out of rank or failed.", audit


def _nested_tables(result: NestedCVResult) -> Iterator[tuple[str, str, pd.DataFrame]]:
    settings, metrics = result.settings, result.metrics_summary.reset_index()
    # The interval comes first, so that a narrow screen does not show the range in its place.
    metrics = metrics[["metric", "median", "ci_low", "ci_high", "low", "high", "y_pred"]]
    interval = " ci_low and ci_high are an approximate, conservative 95% interval."
    if metrics["ci_low"].isna().all():
        metrics, interval = metrics.drop(columns=["ci_low", "ci_high"]), ""
    if settings.repeats == 1:
        values = metrics.drop(columns=["low", "high", "y_pred"]).rename(columns={"median": "value"})
        yield "Metrics", f"All but r2y are held out.{interval}", values
    else:
        note = (
            "low and high are the 2.5% and 97.5% quantiles of the repeats; y_pred scores the "
            "combined predictions."
        )
        yield "Metrics", note + interval, metrics
    if settings.classes is not None or (settings.y is not None and settings.y[0].size > 1):
        title = "By response" if settings.classes is None else "By class"
        yield title, "", result.metrics_by_response.reset_index()
    if (confusion := result.confusion) is not None:
        note = "Observed classes in rows, held-out predictions in columns."
        yield "Confusion", note, confusion.reset_index(allow_duplicates=True)
        flagged = result.outliers().query("n_flagged > 0")
        if len(flagged):
            flagged = flagged.sort_values("rate", ascending=False, kind="stable").reset_index()
            yield "Misclassified samples", "A high rate does not prove a label wrong.", flagged
    elif settings.y is not None and (table := result.outliers())["flagged"].any():
        note = (
            "Samples with a large held-out residual or an unusual X, largest residual first. A "
            "flag does not prove a sample wrong."
        )
        flagged = table[table["flagged"]].drop(columns="flagged").dropna(axis=1, how="all")
        sizes = flagged.filter(regex="^standardised").abs().max(axis=1).to_numpy()
        yield "Unusual samples", note, flagged.iloc[np.argsort(-sizes, kind="stable")].reset_index()
    yield "Outer folds", "Repeats and folds are numbered from 0.", result.folds
    if result.final_selection is not None and len(settings.candidates) > 1:
        note = "These scores chose the final model, so the best of them is optimistic."
        yield "Selection on all samples", note, result.final_selection.curve


def _table(frame: pd.DataFrame, most_rows: int) -> str:
    """The frame as HTML, without its index or any empty `model` and `params` columns.

    A `recipe` column says the same as those two in words, and replaces them.
    """
    if {"params", "n_variables"} <= set(frame):
        frame = frame.assign(params=frame["params"].map(_without_size))
    if frame.columns[0] in ("model", "repeat") and {"params", "recipe"} <= set(frame):
        frame = frame.assign(params=frame["recipe"]).drop(columns=["model", "recipe"])
        frame = frame.rename(columns={"params": "recipe"})
    elif frame.columns[0] in ("model", "repeat") and "params" in frame:
        frame = frame.drop(columns=[name for name in ("model", "params") if not any(frame[name])])
    shown = frame.iloc[:most_rows, :_MAX_COLUMNS]
    kinds = ["" if dtype.kind in "iuf" else ' class="text"' for dtype in shown.dtypes]

    def row(tag: str, cells: Any) -> str:
        pairs = zip(kinds, cells, strict=True)
        return "<tr>" + "".join(f"<{tag}{k}>{escape(c)}</{tag}>" for k, c in pairs) + "</tr>"

    # The first column identifies the row, so a wavelength or label there is not rounded.
    body = "\n".join(
        row("td", [label_text(first), *map(_cell, rest)])
        for first, *rest in shown.itertuples(index=False, name=None)
    )
    head = row("th", map(str, shown.columns))
    cut = ""
    if shown.shape != frame.shape:
        (rows, columns), (all_rows, all_columns) = shown.shape, frame.shape
        cut = f"Showing {rows} of {all_rows} rows and {columns} of {all_columns} columns."
    table = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    return f'<div class="scroll">{table}</div>{_note(cut)}'


def _without_size(params: dict[str, Any]) -> dict[str, Any]:
    """The size has a column of its own, where None reads "all"."""
    return {name: value for name, value in params.items() if name.split("__")[-1] != "n_variables"}


def _cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else f"{value:.{5 if abs(float(value)) >= 100 else 4}g}"
    if isinstance(value, dict):
        return ", ".join(f"{name}={grid_value(item)}" for name, item in value.items())
    return "" if value is None else str(value)
