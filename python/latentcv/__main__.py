"""`python -m latentcv` prints the configuration, or where CMake finds the C++ library."""

import argparse
from pathlib import Path

from . import _core
from ._support.config import show_config


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m latentcv", description="Print the configuration of this installation."
    )
    parser.add_argument("--version", action="version", version=_core.__version__)
    parser.add_argument(
        "--cmake-dir", action="store_true", help="print the value for CMake's latentcv_DIR instead"
    )
    if not parser.parse_args().cmake_dir:
        show_config()
        return
    folder = Path(_core.__file__).parent / "lib" / "cmake" / "latentcv"
    if not folder.is_dir():
        parser.exit(1, f"There is no CMake package in {folder}. Install latentcv with pip.\n")
    print(folder)


if __name__ == "__main__":
    main()
