"""`bee-audit report`."""

import sys
from pathlib import Path
from tempfile import mkdtemp
from typing import Annotated

from typer import Option, echo

import bee_audit
from bee_audit.cli.options import RunDirectoryArgument
from bee_audit.cli.outputs import OutputFile
from bee_audit.errors import InputError
from bee_audit.report.formatting import escape_control_characters

_SIGNATURE = r"\s*<!doctype html>.*· bee-audit</title>".encode()


def run_report_command(
    run: RunDirectoryArgument,
    no_samples: Annotated[
        bool, Option("--no-samples", help="Leave out texts, images, file names, row ids and paths.")
    ] = False,
    out: Annotated[Path | None, Option(metavar="FILE.html", help="Write the page here.")] = None,
) -> None:
    """Open a run's report in the browser, or write a copy to share."""
    import webbrowser

    from bee_audit.run.directory import PAGE_FILE, SHARED_PAGE_FILE

    name, other_name = (SHARED_PAGE_FILE, PAGE_FILE) if no_samples else (PAGE_FILE, SHARED_PAGE_FILE)
    page = out or run / name
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out takes the name of an .html file, and {page} is none.")
    if page.resolve() == (run / other_name).resolve():
        raise InputError(f"{page} is reserved for the run's other page. Choose another --out.")
    if page.resolve() == (run / name).resolve():
        page = _refresh_page(run, name)
    else:
        OutputFile(page, "--out", _SIGNATURE).write_content(bee_audit.load(run).html(samples=not no_samples).encode())
    echo(escape_control_characters(str(page)))
    if out is None and sys.stdout.isatty():
        webbrowser.open(page.resolve().as_uri())


def _refresh_page(run: Path, name: str) -> Path:
    """Render the run's page `name` and its other existing page. A read-only run gets a temporary copy."""
    from bee_audit.run import read_report
    from bee_audit.run.directory import PAGE_FILE, SHARED_PAGE_FILE, lock_run, update_pages

    def render_page(page_name: str) -> bytes:
        return bee_audit.load(run).html(samples=page_name == PAGE_FILE).encode()

    read_report(run)  # refuses a directory that is no run, before a lock file is created in it
    try:
        with lock_run(run):
            names = {name, *(other for other in (PAGE_FILE, SHARED_PAGE_FILE) if (run / other).exists())}
            update_pages(run, {page_name: render_page(page_name) for page_name in names})
    except InputError:
        content, path = render_page(name), Path(mkdtemp(prefix="bee-audit-")) / name
        path.write_bytes(content)
        return path
    return run / name
