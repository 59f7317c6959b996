"""English wordings that show what kind of sentence a post holds."""

import re


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.I)


QUOTATION = re.compile(r"“[^”\"]*(?:[”\"]|$)|\"[^\"”]*(?:[\"”]|$)")
SPEAKER_LABEL = re.compile(r"^\W*[A-Z][A-Z .'-]{2,30}(?::| →)|^\W*(?:[QA]|Me|Them|You):")
OPENING_LABEL = re.compile(r"(?!\W*(?:To|Dear|Hey|Hi)\b)[^\n:!?]{0,90}?(?P<last>@?\w+):\s")
HEADLINE = _any_of(r" \| ", r"\bvia @\w+", r" [-–—] @?\w+$")
PROMOTION = _any_of(
    r"\b(?:tune|tuning|chip|pitch) in\b",
    r"\bsign(?:ing)? (?:up|my|our|the petition)\b|\brsvp\b|\blink in\b",
    r"\bjoin(?:ing)? (?:me|us|our|my|@)|\b(?:I|we)(?:['’]ll| will)? (?:be )?join(?:ed|ing)?\b",
    r"\bdonate\b|\bregister now\b|\bhappening now\b|\bat (?:\w+ )?\d{1,2}(?::\d\d)? ?[ap]\.?m\b",
    r"\badd your name|\bsubscribe\b|\bretweet|\bRT (?:if|to)\b",
    r"^\W*(?:please |go |you can |come )?(?:watch|listen|read|check|click|visit|follow|register|text|call"
    r"|learn more|find (?:out|your)|see (?:more|you|my|our)|try it|get your|order|download|apply|icymi)\b",
    r"\b(?:live|starts?|starting|tonight|today|tomorrow) (?:at|on) [\d@]|\b(?:going|we['’]re|I['’]m) live\b",
    r"\b\d{1,2}(?::\d\d)? ?[ap]\.?m\.? ?[ECMP][SD]?T\b|\bcheck (?:it |this |them )?out\b|\bdon['’]t miss\b",
    r"\b(?:my|our) (?:new |latest |full )?(?:op-ed|statement|interview|podcast|episode|newsletter|book|ad)\b",
    r"\b(?:need|have|earn) your (?:help|support|vote)\b|\b(?:can|will) you (?:help|give|rush|split)\b",
    r"\bstay tuned\b|\bhelp (?:me|us)\b|\bhighly recommend|\btake (?:less than )?\w+ minutes?\b",
    r"\bfundrais|\b(?:raise|give|chip) \$\d|\bmake (?:a|your) plan\b",
    r"\b(?:I|we)(?:['’]re|['’]m| am| are) (?:hosting|hiring)\b|\d{3}-\d{3}-\d{4}",
)
GREETING = _any_of(
    r"\bhappy (?:\w+ ){0,3}(?:birthday|anniversary|day|holidays?|new year|\w+day)\b|\bcongrat",
    r"\bthank(?:s|ful)\b(?! to)|\bthank (?:you|u)\b|^\W*thanks\b|\bgood (?:morning|night|luck)\b",
    r"\b(?:great|good|nice|cool|wonderful"
    r"|glad|honou?red|pleasure|fun|excited|thrilled|grateful) (?:\w+ )?(?:to (?:be|see"
    r"|meet|join|have|speak|talk|visit|welcome|host|chat)|time|meeting|visit|talking|speaking|chatting|conversation"
    r"|interview|discussion|event|day|crowd|catching)\b",
    r"\bprayers?\b|\bbe missed\b|\bpraying for\b|\brest in peace\b|\bproud (?:to (?:endorse|have|be)|of)\b",
    r"\bgrat(?:eful|itude)\b|\bheartbroken\b|\bpassing of\b|\bI(?:['’]ll| will) (?:always|never stop|keep)\b",
    r"\b(?:so|very) (?:excited|proud|honou?red)\b|\bloved \w+ing\b|\bspent the day\b|\benjoyed\b",
    r"\bshout-?out\b|\bendorse(?:d|ment)?\b|\bwelcome to\b",
)
POINTS_ELSEWHERE = _any_of(
    r"\bth(?:is|ese|at) (?:\w+ )?(?:article|piece|story|thread|video|clip|chart|graph|photo|picture|pic|image"
    r"|tweet|post|ad|report|list|map|guy|man|woman|one|take|headline|poll|episode|link|prompt|feature|quote)s?\b",
    r"\b(?:below|above|here)\W*$|\bhere(?:['’]s| is| are)\b|[👇⬇⤵👉🧵]|\b(?:like|about|at|of|do|on) this\W*$",
)
PRONOUN_FIRST = _any_of(
    r"^\W*(?:(?:and|but|so|well|yes|no|now|oh|wow|\w+ly(?=,))\W+)?(?:this|that|these|those|he|she|they|his|her|their|him|its"
    r"|such|both|neither|same|it(?!(?:['’]s| is| was) (?:\w+ ){1,5}(?:to|that|when|how)\b))\b"
)
CONNECTIVE_FIRST = _any_of(
    r"^\W*(?:and|but|so|or|also|then|because|which|plus|instead|yet|however|meanwhile|still|yes|yep|yeah|no(?=\W\W)"
    r"|nope|exactly|agreed?|correct|true|indeed|amen|right(?=\W\W)|second|third|finally|e\.g|i\.e|for example"
    r"|in other words|the (?:former|latter|other|second))\b"
)
ADDRESSES_SOMEONE = re.compile(r"\W*(?:(?:[Hh]ey|[Hh]i|[Dd]ear)\b|[A-Z]\w+, (?:you|I)\b)")
ANY_PRONOUN = _any_of(r"\b(?:this|these|he|she|him|his|her|they|them)\b")
LEADS_ON = re.compile(r"[:,;→–—-](?:\W*|(?: [#@]\w+)+)$|(?:\.\.\.|…)$")
LIST_ITEM = re.compile(r"\s*\n\s*(?:\d{1,2}[.)]|[-–—•*➡→▪✅✔❌☑①-⑳])")
ENDS_IN_BULLET = re.compile(r"(?:^|\n)\s*[-–—•*➡→▪✅✔❌☑🔴🔵]\W*$")
DONATION_LINK = _any_of(r"https?://\S{0,60}(?:donate|actblue|winred|gofundme|patreon|contribute)")
# A call to action makes no argument.
COMMAND = _any_of(
    r"\W*(?:(?:so|and|if you [^,]{0,60},) )?(?:please|make sure|be sure|vote"
    r"|don['’]t (?:wait|forget)|meet|let['’]s (?!be)"
    r"|fill|submit|get|go|do it|tell|remember to|keep|stand|fight|send|share|take|come|create|start|use|wear)\b"
)
TAG = re.compile(r"(?<!\w)[#@]\w+")
EMOJI = re.compile(r"[\U0001f000-\U0001faff\u2600-\u27bf]")
WORD = re.compile(r"[^\W\d_][\w'’]*")
REASONING = _any_of(r"\d|\b(?:because|but|if|unless|means|should|must|instead|than|why|so that|while|without|not)\b")
