"""What X's terms bar storing a person's views on: politics, religion, health and the like."""

import re

SENSITIVE_WORDS = re.compile(
    r"\b(?:politic\w*|elect(?:ed|ions?|oral)|ballots?|voters?|voting|candidates?|presiden\w+|senat\w+|congress\w*"
    r"|parliament\w*|government|prime minister|republicans?|democra\w+|conservati(?:ves?|sm)|liberal\w*|socialis\w+"
    r"|communis\w+|fascis\w+|(?:left|right)-wing|supreme court|judges|impeach\w*|referendum|immigra\w+|refugees?|guns?"
    r"|feminis\w+|abortions?|climate|trade unions?|religio\w+|god|church\w*|faith|atheis\w+|christian\w*|catholic\w*"
    r"|muslims?|islam\w*|jew(?:s|ish)|hindu\w*|health\w*|medica\w+|vaccin\w+|covid\w*|pandemic|diseases?|disabilit\w+"
    r"|raci(?:al|sm|sts?)|ethnic\w*|sexual\w*|gender|transgender|gay|lgbt\w*)\b",
    re.I,
)

# For a claim that uses none of those words, such as one that names a politician.
SENSITIVE_SUBJECTS = (
    "party politics and national elections",
    "a politician should be elected president",
    "the government and its policies",
    "Democrats and Republicans",
    "Trump, Biden and the White House",
    "the Senate should confirm a nominee",
    "nominating a judge to the Supreme Court",
    "policing and criminal justice",
    "war and foreign policy",
    "immigration and borders",
    "gun control",
    "abortion rights",
    "religion and belief in God",
    "health, illness and medical treatment",
    "vaccines and public health",
    "masks and lockdowns",
    "Obamacare and health insurance",
    "race and ethnicity",
    "sexual orientation and gender identity",
)
