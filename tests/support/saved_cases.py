"""The items in tests/saved, and what is recorded about them.

A release that brings a new format adds its files with ``python tests/support/saved_cases.py``.
Files that are already there are left alone: every later release must open them as they are.
"""

import json
import warnings
from pathlib import Path

import latentcv as lcv
import numpy as np
import pandas as pd
from latentcv import preprocessing as pre
from latentcv._storage.archive import FORMAT
from sklearn.pipeline import make_pipeline

FOLDER = Path(__file__).parents[1] / "saved"

# Closed formulas, since NumPy's random streams may change.
ROWS = np.arange(24)
CUBE = np.sin(np.arange(24 * 12).reshape(24, 4, 3) ** 1.5)
TABLE = pd.DataFrame(CUBE.reshape(24, 12), [f"s{i}" for i in ROWS], list("abcdefghijkl"))
Y = CUBE[:, 0, 0] - CUBE[:, 1, 2] + 0.3 * np.cos(ROWS**2)
LABELS = np.where(np.median(Y) < Y, "high", "low")
GRID = [0, 0.5, 2, 3]
AXES = [("time", GRID, "s"), ("dye", ["red", "green", "blue"])]
BLOCKS = ["urine"] * 5 + ["blood"] * 7


def items():
    two = pd.DataFrame({"fat": Y, "water": CUBE[:, 2, 0]}, TABLE.index)
    three = np.array([10, 2, 7])[ROWS % 3]
    return {
        "pls_regressor": lcv.PLSRegressor(3, scaling="autoscale").fit(TABLE, two),
        "pls_classifier": lcv.PLSClassifier(2, class_weight={10: 2.0}).fit(TABLE, three),
        "opls_regressor": lcv.OPLSRegressor(n_orthogonal=2).fit(TABLE, Y),
        "opls_classifier": lcv.OPLSClassifier(scaling="pareto").fit(TABLE, Y > 0),
        "kernel_regressor": lcv.KernelPLSRegressor(3).fit(TABLE, Y),
        "kernel_classifier": lcv.KernelPLSClassifier(kernel="poly", algorithm="direct").fit(
            TABLE, LABELS
        ),
        "ncpls_regressor": lcv.NCPLSRegressor(axes=AXES).fit(CUBE, Y),
        "ncpls_classifier": lcv.NCPLSClassifier(multilinear=False).fit(CUBE, LABELS),
        "fpca": lcv.FPCA(0.6, grid=GRID, scaling="dimension_sd").fit(CUBE),
        "fpca_regressor": lcv.FPCARegressor(3, grid=GRID).fit(CUBE, Y),
        "fpca_classifier": lcv.FPCAClassifier(2, penalty="firth").fit(CUBE, LABELS),
        "pipeline": make_pipeline(lcv.FPCA(5), "passthrough", lcv.PLSRegressor()).fit(CUBE, Y),
        "flat_regression": lcv.cross_validate(lcv.PLSRegressor(3), TABLE, two, cv=3),
        "flat_reconstruction": lcv.cross_validate(lcv.FPCA(2, gap_buffer=0), CUBE, cv=3),
        "nested_regression": lcv.nested_cv(
            lcv.NCPLSRegressor(2, axes=AXES), CUBE, Y, outer=3, inner=3, repeats=2
        ),
        "nested_classes": lcv.nested_cv(
            lcv.PLSClassifier(2),
            TABLE,
            LABELS,
            outer=3,
            inner=3,
            groups=ROWS // 2,
            param_grid={"scaling": ["center", "pareto"]},
            n_permutations=9,
        ),
        "kernel_unscaled": lcv.KernelPLSRegressor(3).fit(0.05 * TABLE, Y),
        "nested_weighted_votes": lcv.nested_cv(
            lcv.PLSClassifier(3, class_weight="balanced"),
            TABLE,
            np.cos(ROWS**2) > 0.5,
            repeats=2,
            sample_weight=ROWS % 5,
        ),
        "nested_pipeline": lcv.nested_cv(make_pipeline(lcv.FPCA(5), lcv.PLSRegressor()), TABLE, Y),
        "stability": lcv.fpca_stability(lcv.FPCA(2), CUBE, n_bootstrap=5),
        "every_step": make_pipeline(
            pre.Filter(max_missing=0.2, top=11),
            pre.Impute("median", missing=0),
            pre.Log(offset=2),
            pre.Normalize("pqn"),
            pre.MSC(),
            pre.SavitzkyGolay(5, 2, 1),
            pre.Ranges([(0, 3), (6, np.inf)]),
            pre.Detrend(1),
            pre.SNV(),
            lcv.PLSRegressor(3),
        ).fit(TABLE, Y),
        "sparse_regressor": lcv.SparsePLSRegressor(n_variables=[4, 2]).fit(TABLE, two),
        "sparse_classifier": lcv.SparsePLSClassifier(n_variables=5, method="eliminate").fit(
            TABLE, three
        ),
        "multiblock_regressor": lcv.MultiblockPLSRegressor(
            blocks=pd.Series(BLOCKS, TABLE.columns), n_variables={"urine": 2, "blood": 3}
        ).fit(TABLE, Y),
        "multiblock_classifier": lcv.MultiblockPLSClassifier().fit(
            {"urine": TABLE.iloc[:, :5], "blood": TABLE.iloc[:, 5:]}, LABELS
        ),
        "multilevel_regressor": lcv.OPLSRegressor(multilevel=True).fit(TABLE, Y, groups=ROWS // 2),
        "nested_sparse_multilevel": lcv.nested_cv(
            make_pipeline(pre.SNV(), lcv.SparsePLSRegressor(multilevel=True)),
            TABLE,
            Y,
            groups=ROWS // 2,
            n_permutations=9,
        ),
        "calibrated_classifier": lcv.PLSClassifier(3, decision="calibrated").fit(TABLE, three),
        "nested_calibrated_within": lcv.nested_cv(
            lcv.PLSClassifier(3, decision="calibrated"),
            TABLE,
            LABELS,
            metric="log_loss",
            rule="randomization",
            n_permutations=9,
            permute="rows",
            permute_within=pd.Series(ROWS % 5 < 2, TABLE.index, name="site"),
        ),
        "nested_smooth": lcv.nested_cv(
            lcv.FPCARegressor(2, grid=GRID, smooth=True), np.where(CUBE > 0.9, np.nan, CUBE), Y
        ),
        "ncpls_masked": lcv.NCPLSRegressor().fit(np.where(np.eye(4, 3), np.nan, CUBE), Y),
        "nested_multiblock": lcv.nested_cv(
            lcv.MultiblockPLSClassifier(blocks=BLOCKS),
            TABLE,
            LABELS,
            param_grid={"n_variables": [(1, 2), None]},
        ),
    }


def facts(item):
    """What the public interface gives, as lists by name."""
    found = {}
    if isinstance(item, lcv.FPCAStability):
        found |= {"summary": item.summary(), "envelope": item.envelope()}
    elif isinstance(item, lcv.CVResult):
        found |= {"curve": item.curve[["pooled", "se"]], "y_pred": item.y_pred}
    elif isinstance(item, lcv.NestedCVResult):
        found |= {"folds": item.folds[["n_components", "score"]], "y_pred": item.y_pred}
        table = item.importance()
        found |= {"importance": table.select_dtypes("number"), "variables": table.index.map(str)}
        found |= {"block": table.get("block"), "stability": item.stability}
        found["stability_null"] = item.stability_null
        found |= {"inner": item.inner[-1].fold_scores, "metrics": item.metrics[item.metric]}
        found |= {"all_metrics": item.metrics, "confusion": item.confusion, "y_score": item.y_score}
        found["null"] = item.permutation and item.permutation.null
        found["draws"] = item.permutation and item.permutation.table.dropna(axis=1)
    if hasattr(item, "splits"):
        found |= {"score": item.score, "count": item.n_components, "test": item.splits[1][1]}
    model = getattr(item, "model", item)
    X = TABLE if hasattr(model, "feature_names_in_") else CUBE
    if hasattr(model, "blocks_"):
        X = TABLE.to_numpy()
    last = model[-1] if hasattr(model, "steps") else model
    groups = {"groups": ROWS[:4] // 2} if getattr(last, "multilevel", False) else {}
    for method in ("transform", "predict", "decision_function", "predict_proba"):
        if hasattr(model, method):
            found[method] = getattr(model, method)(X[:4], **groups)
    if hasattr(model, "vip_"):
        found["limits"] = [*model.distances()[2:], *model.distances(X[:4], **groups)[2:]]
    for name in ("classes_", "coef_", "vip_", "mean_", "coef_function_", "feature_names_in_"):
        found[name] = getattr(model, name, None)
    for name in ("support_", "ranking_", "blocks_", "block_importance_", "block_scores_"):
        found[name] = getattr(last, name, None)
    for name in ("noise_variance_", "y_scores_"):
        found[name] = getattr(last, name, None)
    return {name: np.asarray(value).tolist() for name, value in found.items() if value is not None}


if __name__ == "__main__":
    warnings.simplefilter("ignore", lcv.LatentCVWarning)
    folder = FOLDER / f"format{FORMAT}"
    folder.mkdir(exist_ok=True)
    for name, item in items().items():
        if not (path := folder / f"{name}.lcv").exists():
            lcv.save(item, path)
            path.with_suffix(".json").write_text(json.dumps(facts(item)) + "\n")
