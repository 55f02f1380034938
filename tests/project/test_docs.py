"""The manual's samples run, and what it generates from the code is current."""

import ast
import re
import runpy

import pytest

import numba_warp as nw
from benchmarks.page import manual_page
from benchmarks.report import JSON_FILE
from benchmarks.results import Results
from tools import ROOT, strategy_table

from ..harness.processes import output_of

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
    # An emulated GPU lasts as long as its process, so such a sample is a program by itself.
    apart = [sample for sample in SAMPLES[page] if "install_emulator(" in sample]
    script.write_text("\n".join(sample for sample in SAMPLES[page] if sample not in apart), encoding="utf-8")
    runpy.run_path(str(script), run_name="samples")
    for sample in apart:
        script.write_text(sample, encoding="utf-8")
        output_of(str(script))


def used_by(program):
    """What the code, and not its comments, uses: `nw.load`, `Layout.load`, `stride=` or `"sum"`."""
    nodes = list(ast.walk(ast.parse(program)))
    owners = {"nw": "nw"} | {
        ast.unparse(node.targets[0]): "Layout"
        for node in nodes
        if isinstance(node, ast.Assign) and ast.unparse(node.value).startswith("nw.Layout(")
    }
    for node in nodes:
        match node:
            case ast.Attribute(ast.Name(owner), member) if owner in owners:
                yield f"{owners[owner]}.{member}"
            case ast.keyword(str(name)):
                yield f"{name}="
            case ast.Constant(str(text)):
                yield f'"{text}"'


def test_every_public_name_has_a_sample():
    wanted = {f"nw.{name}" for name in nw.__all__} | {'"welford"', "stride="}
    wanted |= {f"Layout.{name}" for name in vars(nw.Layout) if not name.startswith("_")}
    used = {use for samples in SAMPLES.values() for use in used_by("\n".join(samples))}
    assert sorted(wanted - used) == []


def test_the_strategy_table_is_current():
    assert strategy_table.PAGE.read_text(encoding="utf-8") == strategy_table.current_page()
    assert "| float redux |" in strategy_table.current_page()


def test_the_results_page_is_that_of_the_json():
    page = (ROOT / "docs" / "results.md").read_text(encoding="utf-8")
    assert page == manual_page(Results.load(JSON_FILE), "speedup.png")


def test_the_reference_lists_every_public_name():
    page = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert {*re.findall(r"::: numba_warp\.(\w+)", page), "FULL_MASK"} == set(nw.__all__)
