"""Checks for maintainers. Run each from the root of a clone: `python -m tools.NAME`."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
