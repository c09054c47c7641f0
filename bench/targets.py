"""Time each speed target beside its peer, and check that the two give the same answer.

    python bench/targets.py                      # every job; some minutes
    python bench/targets.py wide 'perm*' --draws 99
    python bench/targets.py --skip 'option-*' --nearby 1

Nested jobs use 10 x 10 folds and 10 components unless their title says otherwise. The exit status
is 1 if a target is missed or the answers differ.
"""

import harness

# isort: split
import importlib
import sys
import warnings
from pathlib import Path

from harness import best_time, duration, print_row, ratio


def arguments():
    parser = harness.parser(__doc__)
    parser.add_argument("jobs", nargs="*", help="names or patterns; all by default")
    parser.add_argument("--skip", nargs="+", default=[], help="names or patterns to leave out")
    parser.add_argument("--list", action="store_true", help="print the names and stop")
    parser.add_argument("--nearby", type=int, metavar="SEED", help="change sizes by up to 40%%")
    parser.add_argument("--draws", type=int, help="permutations, in place of each job's own count")
    parser.add_argument("--data", choices=["spectra", "gaussian"], default="spectra")
    parser.add_argument("--seconds", type=float, default=1.5, help="time spent repeating each side")
    parser.add_argument("--ours-only", action="store_true", help="skip the peers, for profiling")
    return parser.parse_args()


def compare(name, case, target, seconds):
    """Print one row; return whether the target is met with the peer's answer."""
    ours, answer = best_time(case.ours, seconds)
    case.peer(answer)  # Untimed: this call also extracts the folds.
    peer, peer_answer = best_time(lambda: case.peer(answer), seconds)
    peer *= case.peer_runs
    agreement, agrees = "not comparable", True
    if case.difference is not None:
        difference = case.difference(answer, peer_answer)
        agrees = difference <= case.tolerance
        agreement = f"{difference:.0e}" if agrees else f"**{difference:.0e} DIFFERS**"
    met = peer / ours >= target
    print_row(
        name,
        case.title,
        duration(ours),
        f"{duration(peer)}{'†' if case.peer_runs != 1 else ''} ({case.peer_name})",
        ratio(peer / ours),
        target if met else f"**{target} MISSED**",
        agreement,
    )
    return met and agrees


def main():
    args = arguments()
    warnings.simplefilter("ignore", UserWarning)
    for path in sorted(Path(__file__).parent.glob("*_jobs.py"), reverse=True):
        importlib.import_module(path.stem)
    names = [
        name
        for name in harness.JOBS
        if harness.matches(name, args.jobs) and not (args.skip and harness.matches(name, args.skip))
    ]
    if args.list:
        print(*names, sep="\n")
        return 0
    if not names:
        sys.exit(f"No job matches {args.jobs}; --list shows their names.")

    settings = harness.Settings(args.nearby, args.draws, args.data)
    harness.print_setup()
    peer_columns = [] if args.ours_only else ["peer", "times faster", "target", "difference"]
    harness.print_header("name", "job", "ours", *peer_columns)
    passed, extrapolated = True, False
    for name in names:
        build, target = harness.JOBS[name]
        case = build(settings)
        if args.ours_only:
            print_row(name, case.title, duration(best_time(case.ours, args.seconds)[0]))
        else:
            passed &= compare(name, case, target, args.seconds)
            extrapolated |= case.peer_runs != 1
    if extrapolated:
        print("\n† Extrapolated: the peer's time for one run, times 1 + the permutations.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
