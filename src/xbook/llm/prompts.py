"""Finds a prompt's text: the user's before xbook's, and a model family's before the general one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from xbook.errors import InputError
from xbook.resources import bundled

Variant = Literal["primary", "fallback", "safe"]


@dataclass(frozen=True)
class Prompts:
    overrides: str | None
    model: str

    def text(self, prompt: str, variant: Variant) -> str:
        if variant == "primary":
            return self._required(prompt, variant)
        return self._find(prompt, variant) or f"{self._required(prompt, 'primary')}\n\n{self.shared(variant)}"

    def shared(self, name: str) -> str:
        return self._required("system", name)

    def _required(self, prompt: str, name: str) -> str:
        if text := self._find(prompt, name):
            return text
        raise InputError(f"There is no prompt {prompt}/{name}.md. Add it to the folder that model.prompts names.")

    def _find(self, prompt: str, name: str) -> str | None:
        for folder in self._folders():
            if file := self._closest_file(folder / prompt, name):
                return _read(file)
        return None

    def _folders(self) -> list[Path]:
        own = bundled("include") / "prompts"
        if self.overrides is None:
            return [own]
        if not Path(self.overrides).is_dir():
            raise InputError(f"model.prompts names {self.overrides}, which is not a folder. Correct or remove it.")
        return [Path(self.overrides), own]

    def _closest_file(self, folder: Path, name: str) -> Path | None:
        # A file's name cannot hold the vendor of "openai/gpt-4o".
        model = self.model.rpartition("/")[2].lower()
        families = {file.stem[len(name) + 1 :].lower(): file for file in sorted(folder.glob(f"{name}.*md"))}
        matching = [family for family, file in families.items() if model.startswith(family) and file.suffix == ".md"]
        return families[max(matching, key=len)] if matching else None


def _read(file: Path) -> str:
    try:
        text = file.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read the prompt {file}: {error}. Save it as UTF-8 text.") from None
    if not text:
        raise InputError(f"The prompt {file} is empty. Write it, or remove the file.")
    return text
