"""N-CPLS on simulated chromatograms: regression, discriminant analysis and an outlier scan.

Run ``python examples/multiway.py [folder]``. It prints the results and writes multiway.png.
"""

import sys
from pathlib import Path

import latentcv as lcv
import matplotlib.pyplot as plt
import numpy as np

# 100 samples of 40 retention times by 30 masses. A quarter are noisy, and have a low weight.
data = lcv.datasets.make_multiway(class_sizes=(70, 30), shape=(40, 30))
axes = [("retention time", np.linspace(2, 12, 40), "min"), ("mass", np.arange(50, 80), "m/z")]
species = np.array(["wild", "cultivated"])[data.labels]

# Each inner fold votes for its best count and the median wins. Every permutation repeats that
# choice, with the weights and the additional responses travelling with y.
study = {"rule": "median", "n_permutations": 99, "sample_weight": data.sample_weight}
regressor = lcv.NCPLSRegressor(5, axes=axes)
regression = lcv.nested_cv(regressor, data.X, data.y[:, 0], y_extra=data.y_extra, **study)
print(regression, end="\n\n")

classifier = lcv.NCPLSClassifier(5, axes=axes)
discrimination = lcv.nested_cv(classifier, data.X, species, **study)
print(discrimination, end="\n\n")
print(discrimination.report(), end="\n\n")

# Plant a wrong label. Over repeated splits, that sample is misclassified whenever it is held out.
# So is a true outlier of its class: the scan says where to look, not which label is wrong.
planted = np.flatnonzero((species == "cultivated") & ~data.noisy)[0]
recorded = species.copy()
recorded[planted] = "wild"
scan = lcv.nested_cv(
    classifier, data.X, recorded, rule="median", repeats=20, sample_weight=data.sample_weight
)
suspects = scan.outliers().query("rate >= 0.5").sort_values("rate", ascending=False)
print(f"Sample {planted} was given the wrong label. The scan flags:\n{suspects}")

figure, panels = plt.subplots(2, 3, figsize=(16, 9), layout="constrained")
lcv.plots.null_histogram(regression, ax=panels[0, 0])
lcv.plots.mode_weights(regression, "retention time", ax=panels[0, 1])
lcv.plots.coefficient_surface(regression, ax=panels[0, 2])
lcv.plots.null_histogram(discrimination, ax=panels[1, 0])
lcv.plots.weight_surface(discrimination, ax=panels[1, 1])
lcv.plots.held_out_scores(scan, callouts=5, ax=panels[1, 2])
figure.savefig(Path(sys.argv[1] if len(sys.argv) > 1 else ".") / "multiway.png", dpi=100)
