"""Links lead somewhere, and the reference keeps up with the code."""

import inspect
import re
import runpy
from importlib.metadata import version

import pytest
import typer
from docs.pages import PAGES, ROOT, extract_anchors, extract_links, get_page_name

import bee_audit
from bee_audit.cli import app
from bee_audit.results import Report

COMMANDS = typer.main.get_command(app).commands
API_REFERENCE = runpy.run_path(str(ROOT / "tools" / "build_api_reference.py"))


def read_file(name):
    return (ROOT / name).read_text(encoding="utf-8")


def is_valid_link(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in extract_anchors(read_file(target)))


@pytest.mark.parametrize("page", PAGES, ids=get_page_name)
def test_relative_links_resolve(page):
    assert [
        link for link in extract_links(read_file(page)) if "://" not in link and not is_valid_link(link, page)
    ] == []


def test_the_readme_leads_to_every_page():
    assert {get_page_name(page) for page in PAGES} - {"README.md"} <= set(extract_links(read_file("README.md")))


def test_pages_that_the_source_names_exist():
    named = {name for path in ROOT.glob("src/**/*.py") for name in re.findall(r"docs/[\w-]+\.md", read_file(path))}
    assert named <= {get_page_name(page) for page in PAGES}


@pytest.mark.parametrize("command_name", COMMANDS)
def test_a_command_is_listed_with_exactly_its_options(command_name):
    section = read_file("docs/commands.md").split(f"\n## {command_name}\n")[1].split("\n## ")[0]
    options = {name for parameter in COMMANDS[command_name].params for name in parameter.opts if name.startswith("--")}
    assert options - set(re.findall(r"--[a-z][a-z0-9-]+", section)) == set()
    assert set(re.findall(r"^\| `(--[a-z0-9-]+)", section, re.MULTILINE)) - options == set()


def test_the_api_reference_is_current():
    assert read_file("docs/api.md") == API_REFERENCE["build_page"](), "Run python tools/build_api_reference.py"


def test_an_undocumented_parameter_is_refused():
    def scale_value(value, factor=2):
        """Scale a value.

        Parameters
        ----------
        value
            A number.
        """

    with pytest.raises(ValueError, match="factor"):
        list(API_REFERENCE["render_object"]("## scale_value", "scale_value", scale_value))


def test_each_option_of_scan_is_a_keyword():
    keywords = set(inspect.signature(bee_audit.scan).parameters) - {"labels", "detectors", "editors", "on_read"}
    assert keywords == {parameter.name for parameter in COMMANDS["scan"].params} - {"device"}


def test_each_key_of_the_report_is_listed():
    stored_keys = [key for key, field in Report.model_fields.items() if not field.exclude]
    assert [key for key in stored_keys if f"`{key}`" not in read_file("docs/formats.md")] == []


def test_the_citation_names_this_version():
    assert f"\nversion: {version('bee-audit')}\n" in read_file("CITATION.cff")
