"""The model card. It is published, so it omits the reasons of checks and scorers, which quote sentences and paths."""

import re
from collections.abc import Iterable, Sequence
from importlib import resources

import jinja2

from voxkiln.eval.report import summary
from voxkiln.eval.report.names import short_names, with_voice_named
from voxkiln.eval.report.provenance import clone_descriptions, front_matter, round_lines
from voxkiln.eval.report.tables import tables
from voxkiln.eval.scores import Scores
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.storage import digest
from voxkiln.runtime.verification.checks import Check

CARD = "model-card.md"
_VERDICT = re.compile(r"^\*\*Verdict: .*?\.\*\*", re.MULTILINE)
# A digest of the card, by which a later upload tells whether the card was edited on the hub.
_SIGNATURE = re.compile(r"\s*<!-- voxkiln (\w+) -->")


def model_card(scores: Scores, checks: Sequence[Check], bundle: Bundle | None, verdict: str, title: str) -> str:
    if bundle:
        scores, checks = with_voice_named(scores, checks, title)
    # `voxkiln eval` calls each subject by its path.
    names = short_names(result.name for result in scores.results if not (bundle and result.name == title))

    def shown(value: object) -> str:
        text = str(value)
        for name in sorted(names, key=len, reverse=True):
            text = text.replace(name, names[name])
        return _as_markdown(text)

    environment = jinja2.Environment(finalize=shown, undefined=jinja2.StrictUndefined, trim_blocks=True)
    template = environment.from_string((resources.files(__package__) / "model-card.txt").read_text("utf-8"))
    card = template.render(
        scores=scores,
        checks=checks,
        bundle=bundle,
        verdict=verdict,
        title=title,
        likeness=list(summary.likeness(scores)),
        clones=list(clone_descriptions(bundle)),
        worse=list(summary.measurably_worse(scores)),
        short=list(summary.short_utterances(scores)),
        training=bundle.manifest.details.get("training") if bundle else None,
        rounds=list(round_lines(bundle)),
        tables=tables(scores),
        not_measured=list(dict.fromkeys(measure for result in scores.results for measure in result.not_measured)),
    )
    return _signed(front_matter(bundle, (result.language for result in scores.results)) + card)


def edited_card(card: str, verdict: str, reasons: Iterable[str]) -> str:
    """The user's version of a card, with today's verdict, and without any of the `reasons` that it quotes."""
    for reason in filter(None, reasons):
        card = card.replace(f": {_as_markdown(reason)}", "")
    return _signed(_VERDICT.sub(lambda _: f"**Verdict: {_as_markdown(verdict)}.**", card))


def is_ours(card: str) -> bool:
    """Whether the card is unedited. An unsigned card must be all lists and tables, with one line before each table."""
    if _SIGNATURE.search(card):
        return card == _signed(card)
    body = re.sub(r"(?m)^(## .*)\n+[^-|].*\n+\|", r"\1\n|", card.partition("tags: [voxkiln]\n")[2])
    return "**Verdict: " in body and all(
        line.startswith(("-", "|", "#", "**Verdict")) for line in body.splitlines() if line
    )


def _signed(card: str) -> str:
    body = _SIGNATURE.sub("", card).rstrip()
    return f"{body}\n\n<!-- voxkiln {digest(body)[:16]} -->\n"


def _as_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", " ".join(text.split()))
