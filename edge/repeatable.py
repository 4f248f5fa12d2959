"""Which settings take several values. The flags and the mitmproxy options both derive this from the model."""

from collections.abc import Mapping
from typing import get_args, get_origin

from pydantic import BaseModel


def is_repeatable(model: type[BaseModel], name: str) -> bool:
    """Whether the field can be a tuple or a dict. Its validator is then given a list of strings."""
    annotation = model.model_fields[name].annotation
    kinds = (get_origin(each) or each for each in (annotation, *get_args(annotation)))
    return any(isinstance(kind, type) and issubclass(kind, tuple | Mapping) for kind in kinds)
