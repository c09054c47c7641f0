"""How often the permutation test rejects on pure noise, for each way of making folds.

    python bench/calibration.py --sets 1200

A valid test rejects at most at its level. Accuracy has ties, so it may reject less often. The exit
status is 1 if a rate lies above the 99.9% limit of a valid test.
"""

import harness

# isort: split
import sys
import warnings
from pathlib import Path

import numpy as np
from scipy import stats

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from noise import DESIGNS, N, p_values

LEVELS = (0.01, 0.05, 0.2)


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("designs", nargs="*", help=f"patterns among {list(DESIGNS)}")
    parser.add_argument("--sets", type=int, default=1200, help="data sets per row")
    parser.add_argument("--draws", type=int, default=99, help="permutations per data set")
    parser.add_argument("--columns", type=int, default=1000)
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)

    harness.print_setup()
    print(f"{args.sets} data sets of {N} x {args.columns} noise, {args.draws} draws each.")
    harness.print_header("folds", "metric", *(f"rejected at {level:.0%}" for level in LEVELS))
    limits = stats.binom.ppf(0.999, args.sets, LEVELS) / args.sets
    valid = True
    for design in filter(lambda name: harness.matches(name, args.designs), DESIGNS):
        for metric in ("accuracy", "q2y"):
            p = p_values(design, metric, args.sets, args.draws, args.columns)
            rates = np.array([np.mean(p <= level + 1e-9) for level in LEVELS])
            harness.print_row(design, metric, *(f"{rate:.1%}" for rate in rates))
            valid &= (rates <= limits).all()
    harness.print_row("99.9% limit of a valid test", "", *(f"{limit:.1%}" for limit in limits))
    return 0 if valid else 1


if __name__ == "__main__":
    sys.exit(main())
