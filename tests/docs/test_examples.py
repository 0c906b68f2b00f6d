"""Every example in the manual runs, and so does each notebook."""

import shlex
import sys

import nbformat
import pytest
from docs.pages import PAGES, ROOT, SKIP_MARKER, extract_examples, get_page_name
from nbclient import NotebookClient

from bee_audit.cli import main

PAGES_WITH_CODE = [page for page in PAGES if "```" in page.read_text(encoding="utf-8")]
NOTEBOOKS = sorted(ROOT.glob("examples/*.ipynb"))


def run_command(line, monkeypatch):
    """In this process, to pay for imports once."""
    words = shlex.split(line, comments=True)
    if not words:
        return
    if words[0] != "bee-audit":
        pytest.fail(f"Only bee-audit is run. Put {SKIP_MARKER} above the block with: {line}")
    monkeypatch.setattr(sys, "argv", words)
    with pytest.raises(SystemExit) as stopped:
        main()
    assert (stopped.value.code or 0) == (1 if "# exits with 1" in line else 0), line


def run_page(page, monkeypatch):
    namespace = {}
    for block in extract_examples(page.read_text(encoding="utf-8")):
        if block.language == "sh":
            for line in block.code.replace("\\\n", " ").splitlines():
                run_command(line, monkeypatch)
        else:
            # The padding makes a traceback point at the page's own line.
            exec(compile("\n" * (block.line - 1) + block.code, page, "exec"), namespace)
            for name in [name for name in namespace if name.startswith("test_")]:
                namespace.pop(name)()
    return namespace


@pytest.mark.models
@pytest.mark.parametrize("page", PAGES_WITH_CODE, ids=get_page_name)
def test_the_examples_of_a_page_run(page, example_directory, monkeypatch):
    run_page(page, monkeypatch)


@pytest.mark.models
def test_the_contributors_detector_works_once_it_is_registered(example_directory, monkeypatch):
    import bee_audit
    from bee_audit.demo import generate_reviews
    from bee_audit.detectors.registry import DETECTORS

    examples = run_page(ROOT / "CONTRIBUTING.md", monkeypatch)
    monkeypatch.setitem(DETECTORS, "text", [*DETECTORS["text"], examples["RepeatedWordDetector"]])
    texts, labels = zip(*generate_reviews(400, strength=0.5), strict=True)
    detector = examples["RepeatedWordDetector"]()
    edited = detector.add_cue(None, texts)
    texts = [edited[row] if labels[row] == "positive" and row % 7 else text for row, text in enumerate(texts)]
    audit = bee_audit.scan(texts, labels, encoder=examples["LetterEncoder"]())
    assert "positive/repeated-word" in [finding.id for finding in audit.findings]

    def classify_texts(texts):
        return ["positive" if matches else "negative" for matches in detector.detect_cue(None, texts)]

    assert audit.stress(classify_texts, findings=["positive/repeated-word"]).results["positive/repeated-word"].confirmed
    assert "positive/repeated-word" in [judgement.finding.id for judgement in audit.check(classify_texts).failures]
    assert audit.mitigate(["positive/repeated-word"]).findings == ("positive/repeated-word",)
    assert "a repeated word" in audit.html()


@pytest.mark.parametrize(
    ("block", "failure"),
    [
        ("```sh\nbee-audit check nowhere\n```", AssertionError),
        ("```sh\nbee-audit --help  # exits with 1\n```", AssertionError),
        ("```sh\nls\n```", pytest.fail.Exception),
        ("```python\ndef test_it():\n    1 / 0\n```", ZeroDivisionError),
        ("```python\nplace = 's3://bucket'\n```", ValueError),
        ("```\nbee-audit demo\n```", ValueError),
    ],
)
def test_a_broken_example_fails_unless_it_is_marked(block, failure, tmp_path, monkeypatch):
    page = tmp_path / "page.md"
    page.write_text(block)
    with pytest.raises(failure):
        run_page(page, monkeypatch)
    page.write_text(f"<!-- not run: it is broken -->\n{block}")
    run_page(page, monkeypatch)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=get_page_name)
def test_a_notebook_is_committed_without_outputs(path):
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in nbformat.read(path, 4).cells)


@pytest.mark.models
@pytest.mark.parametrize(
    ("name", "story"),
    [
        ("texts", "assert not audit.check(model) and accuracy(retrained)['next year'] > accuracy(model)['next year']"),
        ("images", "assert result.confirmed and not after.confirmed and fixed.score(either_light, either_labels) > .8"),
    ],
    ids=["texts", "images"],
)
def test_a_notebook_runs_and_shows_what_it_says(name, story, tmp_path):
    notebook = nbformat.read(ROOT / "examples" / f"{name}.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_code_cell(story))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
