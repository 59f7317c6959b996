"""An example that teaches a claim. `xbook.sources.examples` reads them from a file."""

from dataclasses import dataclass
from typing import Literal

Label = Literal["for", "against", "none"]


@dataclass(frozen=True)
class Example:
    text: str
    stance: Label
