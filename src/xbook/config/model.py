"""The model section."""

from xbook.config.section import Section, Words


class ModelSettings(Section):
    name: Words | None = None
    """With none, the extractive engine makes the book."""
    prompts: Words | None = None
    """A folder of prompts that replace those of include/prompts/."""
    style_guide: Words | None = None
    """A file that the writer is given."""
