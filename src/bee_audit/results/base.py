"""The base classes of all results."""

from functools import singledispatch

from pydantic import BaseModel, ConfigDict


class CustomRepr:
    """Takes its `repr` from `format_result`, so that a higher layer can register a rendering for the type."""

    def __repr__(self) -> str:
        return format_result(self)

    __str__ = __repr__


class FrozenModel(CustomRepr, BaseModel):
    model_config = ConfigDict(frozen=True)


@singledispatch
def format_result(result: object) -> str:
    return BaseModel.__repr__(result) if isinstance(result, BaseModel) else object.__repr__(result)


class Share(FrozenModel):
    """A proportion with its 95% Wilson interval."""

    count: int
    total: int
    value: float
    low: float
    high: float
