"""`bee-audit cache`."""

from typing import Annotated

from typer import Option


def run_cache_command(clear: Annotated[bool, Option("--clear", help="Delete all of it.")] = False) -> None:
    """List or clear the cache of embeddings, judgements and prepared models."""
    from rich.filesize import decimal

    from bee_audit import cache as store
    from bee_audit.report.terminal.console import create_plain_text, print_renderable

    entries = store.list_cache_entries()
    total = decimal(sum(entry.size for entry in entries))
    if clear:
        store.clear_cache()
        print_renderable(create_plain_text(f"Cleared {total} from {store.get_cache_directory()}."))
        return
    for entry in entries:
        print_renderable(create_plain_text(f"{decimal(entry.size):>10}  {entry.name}"))
    print_renderable(create_plain_text(f"{total:>10}  in {store.get_cache_directory()}", "bold"))
