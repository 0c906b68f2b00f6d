"""CSV that is safe to open in a spreadsheet: a cell such as `=1+1` stays text."""

import codecs
import io

import polars as pl

# Cells that already start with an apostrophe get one more, so that escaping is reversible.
_FORMULA = r"^'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])"
_NUMBER = r"^[+-]?[0-9]+(?:\.[0-9]+)?$"


def serialize_csv(frame: pl.DataFrame) -> bytes:
    """Serialize `frame`, with an apostrophe before each cell that a spreadsheet would evaluate."""
    names = _map_column_names(frame, _escape_formulas(pl.col("name")))
    return frame.with_columns(_escape_formulas(pl.col(pl.String))).rename(names).write_csv().encode()


def add_utf8_bom(table: pl.DataFrame) -> bytes:
    """Serialize `table` with a byte order mark, without which Excel decodes UTF-8 as the local code page."""
    return codecs.BOM_UTF8 + serialize_csv(table)


def parse_csv(content: bytes) -> pl.DataFrame:
    """The inverse of `serialize_csv`. All columns are read as strings."""
    frame = pl.read_csv(io.BytesIO(content), infer_schema=False)
    return frame.with_columns(_unescape_formulas(pl.all())).rename(
        _map_column_names(frame, _unescape_formulas(pl.col("name")))
    )


def _escape_formulas(cells: pl.Expr) -> pl.Expr:
    is_formula = cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)
    return pl.when(is_formula).then(cells.str.replace("^", "'")).otherwise(cells)


def _unescape_formulas(cells: pl.Expr) -> pl.Expr:
    return pl.when(cells.str.contains(_FORMULA)).then(cells.str.strip_prefix("'")).otherwise(cells)


def _map_column_names(frame: pl.DataFrame, expression: pl.Expr) -> dict[str, str]:
    new_names = pl.DataFrame({"name": frame.columns}).select(expression).to_series()
    return dict(zip(frame.columns, new_names, strict=True))
