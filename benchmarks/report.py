"""Render the manual's results page and plot from a run's JSON. Needs no GPU."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from .page import manual_page
from .plot import plot
from .results import Results
from .terminal import terminal_report

JSON_FILE = Path(__file__).parent / "results.json"
DOCS = Path(__file__).parent.parent / "docs"


def render(results: Results, docs: Path = DOCS) -> None:
    docs.mkdir(parents=True, exist_ok=True)
    plot(results).savefig(docs / "speedup.png", dpi=90)
    (docs / "results.md").write_text(manual_page(results, "speedup.png"), encoding="utf-8")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.report", description=__doc__)
    parser.add_argument(
        "json", nargs="?", type=Path, default=JSON_FILE, help="default: benchmarks/results.json"
    )
    parser.add_argument("--docs", type=Path, default=DOCS, help="the folder for results.md and speedup.png")
    options = parser.parse_args(arguments)
    try:
        results = Results.load(options.json)
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"{options.json} holds no results of `python -m benchmarks`: {error}")
    render(results, options.docs)
    print(terminal_report(results))


if __name__ == "__main__":
    main()
