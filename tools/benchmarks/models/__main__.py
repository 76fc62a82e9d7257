"""Checks weft's ONNX import. Exits 1 if weft gives a wrong answer, or rejects one of the models."""

import argparse
import sys
from pathlib import Path

from benchmarks.__main__ import count_cores
from benchmarks.models import compare, nodes
from benchmarks.models.zoo import EVERY_MODEL
from benchmarks.suite import ROOT

EPILOG = """environment:
  WEFT_BENCH_PYTHON      a Python with tools/benchmarks/requirements.txt, instead of .deps/baselines
  WEFT_BENCH_TENSORFLOW  one that has requirements-tensorflow.txt, instead of .deps/tensorflow"""


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/bench --onnx",
        description=__doc__,
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = parser.add_subparsers(required=True)
    on_models = commands.add_parser("models", help=compare.__doc__)
    on_models.set_defaults(check=compare.compare)
    add, names = on_models.add_argument, list(EVERY_MODEL)
    add("--names", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names))
    add("--threads", type=int, default=count_cores(), help="default: one per core")
    add("--rounds", type=int, default=3, help="default 3; 0 only checks the answers")
    add("--seconds", type=float, default=0.5, help="of timed runs per reading; default 0.5")
    add("--models", type=Path, default=ROOT / ".deps/onnx", help="where to keep exported models")
    add("--launcher", default="", help="a command to run each engine under, such as taskset -c 0-3")
    on_nodes = commands.add_parser("nodes", help=nodes.__doc__)
    on_nodes.set_defaults(check=nodes.run_node_tests)
    on_nodes.add_argument("--match", default="", help="only tests with this in their names")
    for command in (on_models, on_nodes):
        command.add_argument(
            "--weft", type=Path, default=ROOT / "build/weft", help="another binary"
        )
    return parser.parse_args()


if __name__ == "__main__":
    options = parse_options()
    try:
        sys.exit(not options.check(options))
    except KeyboardInterrupt:
        sys.exit(130)
