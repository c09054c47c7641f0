"""Gaze curves of 30 participants: how many components describe them, and how many predict?"""

import latentcv as lcv
from latentcv.datasets import make_trajectories

# Eight trials each, with x and y on an uneven grid, three planted components and some track loss.
data = make_trajectories(30, 8, n_points=120, n_channels=2, uneven=True, track_loss=0.05)
X, participant = data.X, data.groups

# With smooth=True the models fit the points that were tracked, so no gap has to be filled.
# These curves change slowly, so a small basis follows them, and is much faster than the default.
settings = {"grid": data.grid, "scaling": "dimension_sd", "smooth": True, "n_basis": 12}

# 1. Variance explained describes this sample's smooth curves.
described = lcv.FPCA(0.95, **settings).fit(X)
print(f"95% of the variance takes {described.n_components_} components.\n")

# 2. Reconstruction: which components help to predict hidden parts of a new participant's curves?
reconstruction = lcv.cross_validate(lcv.FPCA(8, **settings), X, groups=participant)
print(reconstruction, end="\n\n")

# Would other participants have given components of the same shape?
print(lcv.fpca_stability(reconstruction.model, X, groups=participant), end="\n\n")

# 3. Prediction: which components help to predict each trial's outcome? Fix the rule beforehand.
model = lcv.FPCAClassifier(8, **settings)
prediction = lcv.nested_cv(
    model, X, data.labels, groups=participant, rule="one_se", n_permutations=199
)
print(prediction, end="\n\n")

# The final model is refitted on all curves. Its coefficient function weights each moment.
peak = abs(prediction.model.coef_function_[:, 0]).argmax()
print(f"Horizontal gaze weighs most at time {data.grid[peak]:.2f}.")
