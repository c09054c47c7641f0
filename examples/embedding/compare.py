"""Check that the C++ example gives Python's result: `python compare.py path/to/classify`."""

import subprocess
import sys

import latentcv as lcv
import numpy as np
from sklearn.datasets import load_wine

X, y = load_wine(return_X_y=True)
table = "\n".join(" ".join(map(str, [label, *row])) for label, row in zip(y, X, strict=True))
output = subprocess.run(sys.argv[1:], input=table, stdout=subprocess.PIPE, text=True, check=True)
found = {name: np.array(rest, float) for name, *rest in map(str.split, output.stdout.splitlines())}

result = lcv.nested_cv(lcv.PLSClassifier(5, scaling="autoscale"), X, y, n_permutations=99)
expected = {
    "accuracy": result.score,
    "p": result.permutation.p_value,
    "components": result.folds["n_components"],
    "folds": result.predictions.sort_values("sample")["fold"],
    "null": result.permutation.null,
}
for name, values in expected.items():
    np.testing.assert_array_equal(found[name], values, err_msg=name)
print(f"C++ and Python agree: accuracy {result.score:.4f}, p = {result.permutation.p_value}")
