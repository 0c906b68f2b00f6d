"""Image edits that add or remove a cue and preserve the subject."""

from bee_audit.editors.image.editor import ImageEditor, locate_cue_regions

__all__ = ["ImageEditor", "locate_cue_regions"]
