"""Every call of a whole study on several shapes, from arrays and from frames.

    python bench/study_sweep.py --shapes small omics
    python bench/study_sweep.py 'step/*' 'html/*' --shapes 400x3000 --random 3

Each time stands beside that of a peer, of the plain run, or of the run that made the result.
Runs have the default folds and 6 components, and permutation tests 19 draws.
"""

import harness

# isort: split
import warnings

import numpy as np
from harness import print_header, print_row, ratio
from matplotlib import pyplot
from study_cells import CALLS, SHAPES, Study
from sweep import add_shape_arguments, chosen_shapes, show, timed


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("calls", nargs="*", help="names or patterns; all by default")
    parser.add_argument("--list", action="store_true", help="print the calls and stop")
    add_shape_arguments(parser, SHAPES)
    parser.add_argument("--repeats", type=int, default=3, help="times to make each call")
    parser.add_argument("--limit", type=float, default=20, help="seconds before we stop a call")
    parser.set_defaults(seconds=0)  # a second call could find the first one's work kept
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    names = [name for name in CALLS if harness.matches(name, args.calls)]
    if args.list:
        print(*names, sep="\n")
        return
    harness.print_setup()
    print_header("call", "shape", "from arrays", "from frames", "beside", "its time", "ours / its")
    for n, p in chosen_shapes(args, SHAPES).values():
        with_arrays, with_frames = Study(n, p, frames=False), Study(n, p, frames=True)
        for name in names:
            trials = []
            for _ in range(args.repeats):
                ours, beside, other = CALLS[name](with_arrays)
                calls = ours, CALLS[name](with_frames)[0], other
                trials.append([timed(call, args)[0] for call in calls])
                pyplot.close("all")
            arrays, frames, theirs = np.min(trials, axis=0)
            times = show(arrays), show(frames), beside, show(theirs), ratio(arrays / theirs)
            print_row(name, f"{n} x {p}", *times)


if __name__ == "__main__":
    main()
