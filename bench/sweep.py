"""Every feature on every shape, through its public call.

    python bench/sweep.py speed --shapes tiny square --chart sweep.png
    python bench/sweep.py speed 'nested/*' --shapes --random 10
    python bench/sweep.py operators 'nested/pls/*/1y'
    python bench/sweep.py threads 'perm/*' --shapes square
    python bench/sweep.py memory 'nested/pls/center/1y' --shapes wide tall
    python bench/sweep.py growth 'perm/pls/center/1y' --shapes square

speed      our time beside the fastest peer's, and beside the floor set by arithmetic and memory
operators  the operator that the cost estimate picks beside each forced one
threads    one thread beside several
memory     the peak beyond the inputs, in a new process, for each layout of X (Unix only)
growth     the time with ten times the rows, the columns or the draws

A feature is named call/model/scaling/response; --list shows them. Loops have 10 folds and models
10 components. Permutation tests have 99 draws, or 3 from ten million values of X. A peer's time is
extrapolated from one of its fits or inner loops and leaves out its selection. A figure that misses
its target is in bold.
"""

import harness

# isort: split
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
from harness import best_time, duration, print_header, print_row, ratio
from latentcv._core import OPERATORS
from matplotlib.figure import Figure
from sweep_cells import FEATURES, LARGEST, SHAPES, Cell, import_times, random_shapes


def timed(call, args):
    """Like `best_time`, but (inf, None) if the call overruns --limit or is too large."""

    def overrun(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, overrun)
    signal.setitimer(signal.ITIMER_REAL, args.seconds + args.limit)
    try:
        return best_time(call, args.seconds)
    except (TimeoutError, MemoryError):
        return np.inf, None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def show(seconds):
    return duration(seconds) if np.isfinite(seconds) else "over the limit"


def marked(text, is_missed):
    return f"**{text}**" if is_missed else text


def operators_of(result):
    return "+".join(getattr(result, "operators", []))


def speed(cells, args):
    print_header("feature", "shape", "ours", "peer", "times faster", "times the floor", "operator")
    points = []
    for shape, cell in cells:
        X, y = cell.data()
        ours, result = timed(cell.ours(X, y), args)
        peer = cell.peer_time(X, y, args.seconds)
        comparison = ["out of memory", ""]
        if peer is not None and not np.isfinite(ours):
            comparison[0] = duration(peer)
        elif peer is not None:
            target = 5 if cell.call == "nested" else 1
            comparison = [duration(peer), marked(ratio(peer / ours), peer < target * ours)]
            points.append((cell.feature, shape, peer / ours))
        floor = ratio(ours / cell.floor()) if np.isfinite(ours) else ""
        print_row(cell.feature, shape, show(ours), *comparison, floor, operators_of(result))
    if harness.matches("import", args.features):
        ours, peer = import_times(args.seconds)
        print_row("import", "", duration(ours), duration(peer), ratio(peer / ours), "", "")
    if args.chart:
        draw_chart(points, args.chart)


def draw_chart(points, path):
    features = list(dict.fromkeys(feature for feature, _, _ in points))
    figure = Figure(figsize=(8, 1.5 + 0.22 * len(features)), layout="constrained")
    ax = figure.subplots()
    colours = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#777777")
    for name, marker, colour in zip([*SHAPES, "random"], "osD^.", colours, strict=True):
        chosen = [
            (gain, features.index(feature))
            for feature, shape, gain in points
            if (shape if shape in SHAPES else "random") == name
        ]
        if chosen:
            label = "{} ({:,} x {:,})".format(name, *SHAPES[name]) if name in SHAPES else name
            ax.scatter(*zip(*chosen, strict=True), s=24, marker=marker, color=colour, label=label)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set(xscale="log", xlabel="times faster than the fastest peer, one thread each")
    ax.set_yticks(range(len(features)), features, fontsize=8)
    ax.set_ylim(len(features) - 0.5, -0.5)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.grid(color="0.92")
    ax.set_axisbelow(True)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=130)


def fold_loops(cells):
    return [
        (shape, cell) for shape, cell in cells if cell.call not in ("fit", "predict", "stability")
    ]


def operators(cells, args):
    print_header("feature", "shape", "picked", "time", "times the best", *OPERATORS)
    for shape, cell in fold_loops(cells):
        call = cell.ours(*cell.data())
        picked, result = timed(call, args)
        times = {}
        for operator in OPERATORS:
            # One that takes several times as long as the pick cannot be the best.
            patience = mock.patch.object(args, "limit", min(args.limit, 0.5 + 3 * picked))
            with patience, mock.patch.dict(os.environ, LATENTCV_OPERATOR=operator):
                seconds, forced = timed(call, args)
            if forced is None or operator in forced.operators:
                times[operator] = seconds
        # The pick has now been timed twice, and must not lose to itself by chance.
        picked = min(picked, times.get(operators_of(result), np.inf))
        excess = picked / min(picked, *times.values())
        columns = [show(times[name]) if name in times else "" for name in OPERATORS]
        verdict = marked(ratio(excess), excess > 1.3)
        print_row(cell.feature, shape, operators_of(result), show(picked), verdict, *columns)


def threads(cells, args):
    print_header("feature", "shape", "one thread", f"{args.threads} threads", "times faster")
    for shape, cell in fold_loops(cells):
        data = cell.data()
        one, many = (timed(cell.ours(*data, count), args)[0] for count in (1, args.threads))
        gain = marked(ratio(one / many), one > 0.5 and one / many < 0.85 * args.threads)
        print_row(cell.feature, shape, show(one), show(many), gain)


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def extra_peak(cell, layout, args):
    """Runs in a new process. The sizes of X and of the rise in peak memory, in MB."""
    warnings.simplefilter("ignore", UserWarning)
    X, y = cell.data(**layout)
    with tempfile.TemporaryDirectory() as folder:
        if not layout:
            np.save(Path(folder) / "X.npy", X)
            X = np.load(Path(folder) / "X.npy", mmap_mode="r")
            X.sum()  # Mapped pages count as resident once read, so read them first.
        call, before = cell.ours(X, y), peak_megabytes()
        args.seconds = 0
        seconds, _ = timed(call, args)
        return X.nbytes / 1e6, peak_megabytes() - before, np.isfinite(seconds)


def memory(cells, args):
    layouts = {
        "C": {"order": "C"},
        "Fortran": {"order": "F"},
        "float32": {"dtype": "float32"},
        "mapped": {},
    }
    print_header("feature", "shape", *(f"{name}: extra / allowed MB" for name in layouts))
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for shape, cell in cells:
            columns = []
            for layout in layouts.values():
                size, extra, finished = pool.submit(extra_peak, cell, layout, args).result()
                text = f"{extra:.0f} / {size / 2 + 100:.0f}" + ("" if finished else " (stopped)")
                columns.append(marked(text, extra > size / 2 + 100))
            print_row(cell.feature, shape, *columns)


def growth(cells, args):
    print_header("feature", "shape", "time", "rows x 10", "columns x 10", "draws x 10")
    for shape, cell in cells:
        base, _ = timed(cell.ours(*cell.data()), args)
        columns = []
        for name in ("n", "p", "draws"):
            larger = replace(cell, **{name: 10 * getattr(cell, name)})
            applies = name != "draws" or cell.call == "perm"
            if applies and larger.is_possible and larger.n * larger.p <= LARGEST:
                seconds, _ = timed(larger.ours(*larger.data()), args)
                floor = larger.floor() / cell.floor()
                columns.append(f"x {ratio(seconds / base)} (floor x {ratio(floor)})")
            else:
                columns.append("")
        print_row(cell.feature, shape, show(base), *columns)


def add_shape_arguments(parser, named_shapes):
    parser.add_argument(
        "--shapes",
        nargs="*",
        default=list(named_shapes),
        help=f"among {named_shapes}, or as 200x5000",
    )
    parser.add_argument("--random", type=int, default=0, help="add this many random shapes")
    parser.add_argument("--seed", type=int, default=0, help="of the random shapes")


def chosen_shapes(args, named_shapes):
    """The rows and columns of each shape that the command line asks for, by its name."""
    shapes = {
        name: named_shapes.get(name) or tuple(map(int, name.split("x"))) for name in args.shapes
    }
    return shapes | random_shapes(args.random, args.seed)


def main():
    modes = {mode.__name__: mode for mode in (speed, operators, threads, memory, growth)}
    parser = harness.parser(__doc__)
    parser.add_argument("mode", choices=modes)
    parser.add_argument("features", nargs="*", help="names or patterns; all by default")
    parser.add_argument("--list", action="store_true", help="print the features and stop")
    add_shape_arguments(parser, SHAPES)
    parser.add_argument("--seconds", type=float, default=0.3, help="time spent repeating a call")
    parser.add_argument("--limit", type=float, default=20, help="seconds before we stop our call")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--chart", help="draw the speed table into this image file")
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)

    # A full name need not be in the list.
    named = [name for name in args.features if name.count("/") == 3 and not set(name) & set("*?[")]
    features = [name for name in FEATURES if harness.matches(name, args.features)]
    features = list(dict.fromkeys(features + named))
    if args.list:
        print(*features, "import", sep="\n")
        return
    shapes = chosen_shapes(args, SHAPES)
    cells = [(name, Cell(feature, *size)) for name, size in shapes.items() for feature in features]
    harness.print_setup()
    modes[args.mode]([(name, cell) for name, cell in cells if cell.is_possible], args)


if __name__ == "__main__":
    main()
