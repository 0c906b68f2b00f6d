"""Select the row editor for a run's modality."""

from bee_audit.context import RunContext
from bee_audit.editors.protocol import RowEditor
from bee_audit.errors import InputError, Parameter


def create_editor(context: RunContext, inpainter: str | None = None) -> RowEditor:
    if context.dataset.modality == "image":
        from bee_audit.editors.image import ImageEditor

        return ImageEditor(context, inpainter)
    if inpainter:
        raise InputError(Parameter("inpainter"), " edits images, but this run's samples are texts.")
    from bee_audit.editors.text import TextEditor

    return TextEditor(context)
