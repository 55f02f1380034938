"""Runs three small programs on the GPU or the emulator, and checks their results against NumPy."""

from __future__ import annotations

import argparse
import getopt
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import numba_warp as nw

from . import demo
from .backends import PACKAGES, backend, versions

# Python's own options, as getopt spells them.
_SHORT_OPTIONS, _LONG_OPTIONS = "bBc:dEhiIm:OPqRsStuvVW:xX:", ["check-hash-based-pycs="]


def interpreter_options() -> list[str]:
    """Returns the options, such as -W and -X, that this Python was started with."""
    before_our_arguments = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    options, _ = getopt.getopt(before_our_arguments, _SHORT_OPTIONS, _LONG_OPTIONS)
    words = []
    for name, value in options:
        if name not in ("-m", "-c"):
            words += [name, value] if name in ("-W", "-X") or value else [name]
    return words


def run(parser: argparse.ArgumentParser, options: argparse.Namespace) -> NoReturn:
    """Replaces this process with a new Python, which inherits the emulated GPU and runs the program."""
    if not (options.module or options.script):
        parser.error("give a script, or -m and a module")
    if sys.flags.ignore_environment or sys.flags.no_site:
        parser.error(
            "a Python that is started with -E, -I or -S cannot inherit the emulated GPU: "
            "leave that option out, or call numba_warp.install_emulator() in the program"
        )
    try:
        nw.install_emulator(options.target)
    except ValueError as error:
        parser.error(str(error))
    program = ["-m", *options.module] if options.module else []
    os.execv(sys.executable, [sys.executable, *interpreter_options(), *program, *options.script])


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m numba_warp", description=__doc__)
    parser.add_argument(
        "--compiler",
        choices=list(PACKAGES),
        default=versions.usable_backend(),
        help="the compiler to use (default: numba_cuda, or mlir if only numba-cuda-mlir works here)",
    )
    commands = parser.add_subparsers(dest="command")
    runner = commands.add_parser("run", help="run your own Python program on an emulated GPU")
    runner.add_argument("--target", default="sm_90", help="the GPU to emulate (default: sm_90)")
    runner.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="a module and its arguments")
    runner.add_argument("script", nargs=argparse.REMAINDER, help="a script and its arguments")
    options = parser.parse_args(arguments)
    if options.command == "run":
        run(runner, options)
    verdicts = [demo.show_kernels(backend(options.compiler).cuda)]
    if options.compiler == versions.usable_backend():  # `rowwise` always uses the default compiler.
        verdicts.append(demo.show_rowwise())
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*(Host array used|Grid size)")
            sys.exit(main())
    except RuntimeError as error:
        sys.exit(str(error))
