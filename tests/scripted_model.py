"""A stand-in for a model that does every role's job, plainly and by the rules. Tests override single roles."""

import re


def analysis(asked):
    own = [post for post in asked.data["material"] if post.get("text")]
    points = [{"text": f"It says: {post['text'][:80]}", "posts": [post["id"]]} for post in own[:8]]
    empty = {key: [] for key in ("thread_arcs", "controversies", "claims", "negative", "stances")}
    return {"insights": points, "positive": [post["id"] for post in own[:1]], **empty}


def themes(asked):
    return {
        "themes": [
            {
                "id": theme["id"],
                "name": "A running story",
                "description": "It runs.",
                "known_claims": [],
                "new_claims": [],
            }
            for theme in asked.data["material"]
        ]
    }


def sorting(asked):
    return {"posts": [{"id": post["id"], "stances": []} for post in asked.data["material"]]}


def narrative(asked):
    entries = zip(reversed(asked.data["material"]), "ABCDEFGHIJ", strict=False)
    return {"chapters": [{"id": entry["id"], "title": f"Story {name}", "angle": "Lead."} for entry, name in entries]}


def quoting(post):
    """A sound sentence on a post, or None if it has no four plain words in a row."""
    words = re.match(r"[A-Za-z]+(?: [a-z]+){3}(?=[ .,])", post.get("text", ""))
    return words and f"{post['by']} wrote “{words[0]}”.[{post['id']}]"


def draft(asked):
    posts = [post for post in reversed(asked.data["material"]) if post.get("text")]
    sentences = list(dict.fromkeys(quoting(post) or f"{post['by']} weighed in.[{post['id']}]" for post in posts))
    summary = f"{posts[0]['by']} led the talk.[{posts[0]['id']}]"
    return {"paragraphs": [{"heading": None, "sentences": sentences}], "summary": summary}


def short_draft(asked):
    posts, parts = {post["id"]: post for post in asked.data["material"]}, []
    for chapter in asked.data["task"]["chapters"]:
        shown = [posts[alias] for alias in re.findall(r"\[(p\d+)\]", " ".join(chapter["text"])) if alias in posts]
        for post in shown[:1]:
            sentence = f"{post['by']} weighed in.[{post['id']}]"
            parts.append({"chapter": chapter["chapter"], "sentences": [sentence]})
    return {"parts": parts, "opening": "It was a busy day."}


def critique(asked, unsupported=lambda text: False):
    sentences = {int(number): text for number, text in asked.data["task"]["sentences"].items()}
    doubted = [number for number, text in sentences.items() if unsupported(text)]
    return {
        "unsupported": [{"sentence": number, "problem": "The post does not say so."} for number in doubted],
        "supported": [number for number in sentences if number not in doubted],
        "title_is_supported": True,
        **dict.fromkeys(("accuracy", "coherence", "tone", "length", "format")),
        "verdict": "revise" if doubted else "accept",
    }


def judgement(asked):
    return {name: {"reason": "It reads well.", "score": 4} for name in ("coherence", "insight", "readability")}


def model_with(**roles):
    """Keys are the replies' schema names."""
    replies = {
        "AccountAnalysis": analysis,
        "Themes": themes,
        "Sorting": sorting,
        "Narrative": narrative,
        "Draft": draft,
        "ShortDraft": short_draft,
        "Critique": critique,
        "Judgement": judgement,
        **roles,
    }
    return lambda asked: replies[asked.schema_name](asked)
