"""Run every scenario, and every `sh` and `python` code block in the documentation.

A `text` block is expected output of the commands on its page.
"""

import re
import shlex
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def extract_commands(page):
    return [line for block in extract_code_blocks(page, "sh") for line in block.splitlines()]


def extract_scenario_commands():
    """Return the command in each scenario's header comment, except those that a documentation page runs."""
    scenarios = sorted((ROOT / "scenarios").glob("*.toml"))
    lines = [re.search(r"invsim [\w-]+ scenarios/.*", path.read_text("utf-8"))[0] for path in scenarios]
    return [line for line in lines if not any(line in extract_commands(page) for page in PAGES)]


@pytest.fixture
def run_example(run_command):
    """Return a function that runs a shell line, checks its report if it writes one, and returns its output."""

    def run_line(line):
        arguments = shlex.split(line, comments=True)[1:]
        output = run_command(*arguments)
        if arguments[0] not in ("check", "init"):
            assert Path(output.rpartition("Report: ")[2].strip()).stat().st_size > 1000, line
        return output

    return run_line


@pytest.mark.parametrize("line", extract_scenario_commands())
def test_scenario_command_writes_a_report(line, run_example):
    assert "Report: " in run_example(line)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if extract_commands(page) or extract_code_blocks(page, "python")],
    ids=lambda page: page.name,
)
def test_documentation_examples_run_in_order(page, run_example):
    output, namespace = "".join(map(run_example, extract_commands(page))), {}
    for expected in extract_code_blocks(page, "text"):
        assert expected in output
    for code in extract_code_blocks(page, "python"):
        exec(code, namespace)
    assert any(type(value).__module__.startswith("invsim.") for value in namespace.values()) if namespace else output


def test_documentation_links_resolve():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^):]+)\)", page.read_text("utf-8"))]
    assert len(links) > 20
    for page, link in links:
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), (page.name, link)
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], link
