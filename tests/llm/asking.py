from pydantic import BaseModel

from xbook.llm import Item, Request, no_faults

EDITION = "2020-10-14"
GOOD = {"text": "The ferry stays."}


class Note(BaseModel):
    text: str


def post(number, text="The ferry is late again."):
    return Item({"id": f"p{number}", "text": text}, {"id": f"p{number}"})


def ask(models, check=no_faults, role="writer", **parts):
    return models.ask(
        role, Request(**{"prompt": "note", "post_ids": ["p1"], "material": [post(1)], **parts}), Note, check
    )


def outcomes(store):
    return store.db.column("SELECT outcome FROM xbook.model_calls ORDER BY call_id")
