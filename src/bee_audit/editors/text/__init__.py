"""Grammatical text edits that preserve the true label."""

from bee_audit.editors.text.editor import TextEditor

__all__ = ["TextEditor"]
