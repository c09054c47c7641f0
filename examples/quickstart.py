"""Do 13 chemical measurements tell three wine cultivars apart, and could that be chance?"""

import latentcv as lcv
from sklearn.datasets import load_wine

X, y = load_wine(return_X_y=True, as_frame=True)
model = lcv.PLSClassifier(10, scaling="autoscale")

# Chooses 1 to 10 components inside each training set, then reruns it all on shuffled labels.
result = lcv.nested_cv(model, X, y, n_permutations=999)
print(result)
