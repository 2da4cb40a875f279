"""A stand-in judge that really looks at the pixels of `tests.toolbench.PAGE` and of copies of it."""

import json
import re

from tests.support.toolbench import opened

BLUE, ORANGE, WHITE = (18, 58, 107), (232, 113, 10), (255, 255, 255)
DRAFTS = {
    "Is the banner blue?": "yes",
    "Is the swatch green?": "No.",
    "What colour is the swatch?": "amber",
    "How many swatches are there?": 1,
    "Is there a photo?": False,
    "Is the banner round?": "yes",
}
"""The last two are poor: a blank page passes one, and the source itself fails the other."""


def step_of(seen):
    marks = {
        "grounding": "every line of text",
        "write": "questions that test",
        "answer": "Answer each question",
        "compare": "two answers",
        "rate": "rate the likeness",
        "rubric": "Write a rubric",
        "verify": "one at a time",
    }
    return next(step for step, words in marks.items() if words in seen.text)


def respond(seen):
    step, asked = step_of(seen), re.findall(r"^([qr]\d+): (.*)", seen.text, re.MULTILINE)
    page = opened(seen.images[-1].data).convert("RGB") if seen.images else None
    banner, swatch = (page.getpixel(at) for at in ((470, 5), (80, 255))) if page else (None, None)
    if step == "write":
        reply = {"questions": [{"question": question, "answer": answer} for question, answer in DRAFTS.items()]}
    elif step == "answer":
        of_swatch = ["no", "orange", "one"] if swatch == ORANGE else ["yes", "green", "one"]
        seen_here = [
            "yes" if banner == BLUE else "not shown",
            *(["not shown"] * 3 if swatch == WHITE else of_swatch),
            "no",
            "no",
        ]
        answers = dict(zip(DRAFTS, seen_here, strict=True))
        reply = {"answers": [{"id": name, "answer": answers[question]} for name, question in asked]}
    elif step == "compare":
        pairs = [json.loads(line) for line in seen.text.splitlines() if line.startswith('{"id"')]
        reply = {"pairs": [{"id": pair["id"], "same": pair["second"] == "orange"} for pair in pairs]}
    elif step == "rate":
        reply = {"differences": "The swatch.", "rating": 5 if swatch == ORANGE else 3}
    elif step == "rubric":
        reply = {"items": ["The banner is blue.", "The swatch is orange."]}
    else:
        met = {name: swatch == ORANGE if "swatch" in text else banner == BLUE for name, text in asked}
        reply = {"verdicts": [{"id": name, "seen": "Looked.", "met": verdict} for name, verdict in met.items()]}
    return json.dumps(reply)
