"""The manual's samples run, its links lead somewhere, and what it says about the code is current."""

import ast
import re
import runpy

import ml_dtypes
import numpy as np
import pytest

import numba_warp as nw
from benchmarks.page import manual_page
from benchmarks.report import JSON_FILE
from benchmarks.results import Results
from tools import ROOT, strategy_table

from ..harness.processes import output_of

pytestmark = [pytest.mark.host, pytest.mark.default_compiler]

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
SAMPLES = {
    page.name: samples
    for page in PAGES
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


def readme_instructions():
    """Returns the README's table as `{call: {target: {opcode: count}}}`."""
    table = re.search(r"(?m)^\| Call \|.*(\n\|.*)+", (ROOT / "README.md").read_text(encoding="utf-8"))[0]
    head, _, *rows = (line.strip("| ").split(" | ") for line in table.splitlines())
    targets = [cell.split()[0] for cell in head[1:]]
    return {
        call.strip("`"): {
            target: {opcode: int(count) for count, opcode in re.findall(r"(\d+) `(.+?)`", cell)}
            for target, cell in zip(targets, cells, strict=True)
        }
        for call, *cells in rows
    }


@pytest.mark.parametrize("call", ["warp_reduce", "shfl_xor_sync", "sum_of_64"])
def test_the_readme_names_the_instructions_of_each_call(call, tmp_path):
    """Compiles the README's first kernel without the lines of the other calls."""
    table = readme_instructions()
    others = tuple(f"{other}(" for other in table if other != call)
    definitions, _, _ = SAMPLES["README.md"][0].partition("\nx = ")
    kept = [line for line in definitions.splitlines() if not any(other in line for other in others)]
    script = tmp_path / "kernel.py"
    script.write_text("\n".join(kept), encoding="utf-8")
    kernel = runpy.run_path(str(script))["kernel"]
    values, totals = np.zeros(64, ml_dtypes.bfloat16), np.zeros(64, np.int32)

    assert list(table[call]) == ["sm_75", "sm_80", "sm_100a"]
    for target, claimed in table[call].items():
        compiled = nw.compile_for(kernel, (values, values, values, totals), target)
        assert {opcode: compiled.count(opcode) for opcode in claimed} == claimed, target
        assert sum(map(compiled.count, ("shfl", "redux", "bar"))) == sum(claimed.values()), target


def prose_of(page):
    """Returns a page without its code, where `kernel[1, 32](x)` would look like a link."""
    return re.sub(r"(?ms)^```.*?^```|`[^`]+`", "", page.read_text(encoding="utf-8"))


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    """mkdocs sees neither the README nor the changelog, and does not check the HTML links to notebooks."""
    broken = []
    for link in re.findall(r'(?:\]\(|href=")(?!https:)([^)"]+)', prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []


@pytest.mark.parametrize("page", ["README.md", "docs/index.md"])
def test_the_first_pages_link_every_notebook(page):
    linked = set(re.findall(r"notebooks/(\w+\.ipynb)", prose_of(ROOT / page)))
    assert {notebook.name for notebook in (ROOT / "notebooks").glob("*.ipynb")} <= linked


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
    listed = {*re.findall(r"::: numba_warp\.([\w.]+)", page), "FULL_MASK"}
    assert listed == {*nw.__all__, "intrinsics.fragments.Fragment"}
