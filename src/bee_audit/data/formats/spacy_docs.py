"""spaCy's binary training format."""

import zlib

from bee_audit.data.limits import check_expansion
from bee_audit.data.options import ReadOptions
from bee_audit.data.paths import DataPath, open_file
from bee_audit.data.table import Table, TableFormat
from bee_audit.errors import InputError, import_extra


def read_spacy_docs(path: DataPath, suffix: str, options: ReadOptions) -> list[Table]:
    """The text and `cats` of each document in a `DocBin`."""
    spacy = import_extra("spacy", "spacy")
    try:
        with open_file(path) as file:
            content = file.read()
        decompressor, decoded_size, pending = zlib.decompressobj(), 0, content
        while pending and not decompressor.eof:
            decoded_size += len(decompressor.decompress(pending, 2**20))
            pending = decompressor.unconsumed_tail
            check_expansion(decoded_size, len(content), path)
        docs = spacy.tokens.DocBin().from_bytes(content).get_docs(spacy.vocab.Vocab())
        rows = [(doc.text, doc.cats) for doc in docs]
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, zlib.error) as error:
        raise InputError(f"Cannot read {path} as a spaCy DocBin: {error}") from error
    columns = {"text": [text for text, _ in rows], "cats": [cats for _, cats in rows]}
    return [Table(str(path), columns, path.parent, style=TableFormat(".jsonl", layout="spaCy"))]
