"""The manual's pages, read as Markdown."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
SKIP_MARKER = "<!-- not run: the reason -->"
_NOT_RUN = re.compile(r"<!-- not run: \S.* -->\s*")
_ELSEWHERE = re.compile(r"://|\bhf:|--ray\b|\bray=")
_RUN, _ONLY_SHOWN = ("sh", "python"), ("text", "toml", "yaml", "json")


@dataclass(frozen=True)
class CodeBlock:
    language: str
    code: str
    line: int


def get_page_name(path):
    return path.relative_to(ROOT).as_posix()


def parse_markdown(markdown):
    return MarkdownIt().enable("table").parse(markdown)


def extract_examples(markdown):
    """The blocks to run. A block must name its language, so that none is left out by accident."""
    tokens, blocks = parse_markdown(markdown), []
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.type != "fence" or token.info in _ONLY_SHOWN or (before and _NOT_RUN.fullmatch(before.content)):
            continue
        if token.info not in _RUN:
            raise ValueError(f"Line {token.map[0] + 1}: mark the block as one of {', '.join(_RUN + _ONLY_SHOWN)}.")
        if _ELSEWHERE.search(token.content):
            raise ValueError(f"Line {token.map[0] + 1}: the block needs a server. Put {SKIP_MARKER} above it.")
        blocks.append(CodeBlock(token.info, token.content, token.map[0] + 2))
    return blocks


def extract_links(markdown):
    inline = (child for token in parse_markdown(markdown) for child in token.children or ())
    return [target for token in inline if (target := token.attrs.get("href") or token.attrs.get("src"))]


def extract_anchors(markdown):
    """As GitHub makes them from headings."""
    tokens = parse_markdown(markdown)
    headings = (tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}
