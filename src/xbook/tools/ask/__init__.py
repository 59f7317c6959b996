"""Answers a question from the store, through an agent that can only read."""

from datetime import datetime

from xbook.book.wording import local
from xbook.config.settings import Config
from xbook.errors import XbookError
from xbook.llm import Models, Unanswered
from xbook.llm.json_text import compact_json
from xbook.storage.store import Store
from xbook.tools.ask.agent import Agent
from xbook.tools.ask.answer import Answer, read_answer
from xbook.tools.desk import Desk
from xbook.upkeep.side_work import own_label

# So that the newest result fits beside the prompt, the tools' schemas and the older results.
_SHARE_OF_A_RESULT = 0.3

_EXTENT = """
SELECT min(posted_at) AS first, max(posted_at) AS last FROM posts
WHERE text IS NOT NULL AND posted_at <= coalesce(%s::timestamptz, 'infinity')
"""


def answer_question(store: Store, config: Config, question: str, as_of: datetime | None = None) -> Answer:
    extent = store.db.row(_EXTENT, [as_of])
    if extent.first is None:
        return Answer(finds_nothing=True)
    limits = config.context_limits
    scraper = min(limits.scraper, int(_SHARE_OF_A_RESULT * limits.orchestrator))
    bounded = config.model_copy(update={"context_limits": limits.model_copy(update={"scraper": scraper})})
    desk = Desk(store, bounded, as_of)
    newest = store.db.value("SELECT max(edition) FROM analyses")
    with own_label(store, newest, "ask") as label:
        first, last = (local(moment, config.schedule.timezone).date() for moment in extent)
        opening = {"posts_from": first, "posts_until": last, "question": question}
        return _checked_answer(Models(store, config, label), desk, compact_json(opening))


def _checked_answer(models: Models, desk: Desk, message: str) -> Answer:
    agent, label, repair = Agent(models, desk), models.edition, models.prompt_text("orchestrator", "ask/repair")
    answers: list[Answer] = []
    try:
        for _ in range(desk.config.model.attempts):
            answers.append(read_answer(agent.reply_to(message), desk, has_looked=agent.has_looked, label=label))
            if not answers[-1].faults:
                return answers[-1]
            message = f"{repair}\n{compact_json(answers[-1].faults)}"
    except Unanswered as failure:
        if not any(answer.sentences for answer in answers):
            raise XbookError(f"The model gave no answer: {failure.reason}. Ask again, or use `xbook search`.") from None
    # A repair can make things worse, so the latest of those with the most left stands.
    return max(reversed(answers), key=lambda answer: len(answer.sentences))
