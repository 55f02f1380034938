"""The manual's samples run, and what it generates from the code is current."""

import re
import runpy

import pytest

import numba_warp as nw
from benchmarks.page import manual_page
from benchmarks.report import JSON_FILE
from benchmarks.results import Results
from tools import ROOT, strategy_table

pytestmark = [pytest.mark.host, pytest.mark.default_compiler]

SAMPLES = {
    page.name: samples
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (samples := re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text(encoding="utf-8")))
}


@pytest.mark.parametrize("page", SAMPLES)
def test_samples_run(page, tmp_path):
    """A page's samples are one program, and each checks its own result."""
    assert all("assert " in sample for sample in SAMPLES[page])
    script = tmp_path / "samples.py"
    script.write_text("\n".join(SAMPLES[page]), encoding="utf-8")
    runpy.run_path(str(script), run_name="samples")


def test_the_strategy_table_is_current():
    assert strategy_table.PAGE.read_text(encoding="utf-8") == strategy_table.current_page()
    assert "| float redux |" in strategy_table.current_page()


def test_the_results_page_is_that_of_the_json():
    page = (ROOT / "docs" / "results.md").read_text(encoding="utf-8")
    assert page == manual_page(Results.load(JSON_FILE), "speedup.png")


def test_the_reference_lists_every_public_name():
    page = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert {*re.findall(r"::: numba_warp\.(\w+)", page), "FULL_MASK"} == set(nw.__all__)
