"""SSML, as the stretches of text that are spoken in one voice, language and rate."""

import re
from dataclasses import dataclass, field, replace
from xml.parsers import expat

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text import inline
from voxkiln.runtime.text.language_codes import normal_code
from voxkiln.runtime.text.normaliser.say_as import SAY_AS
from voxkiln.runtime.text.splitting import full_stop
from voxkiln.runtime.text.traced import Origin, Traced

LONGEST_DOCUMENT, DEEPEST = 1_000_000, 32
START = re.compile(r"[\s\ufeff]{0,200}(?=<speak[\s>/]|<\?xml\s)")
# A text that is this so far may still turn out to be SSML.
UNDECIDED = re.compile(r"[\s\ufeff]{0,200}(?:<(?:s|sp|spe|spea|speak|\?|\?x|\?xm|\?xml)?)?")
_STRENGTHS = {"none": 0.0, "x-weak": 0.1, "weak": 0.2, "medium": 0.4, "strong": 0.7, "x-strong": 1.2}
_RATES = {"x-slow": 0.5, "slow": 0.75, "medium": 1.0, "default": 1.0, "fast": 1.3, "x-fast": 1.7}
_RATE = re.compile(r"([-+]?)(\d{1,4}(?:\.\d{1,6})?|\.\d{1,6})(%?)")
_TIME = re.compile(r"(\d{1,6}(?:\.\d{1,6})?|\.\d{1,6}) ?(ms|s)")
_TAG_END = re.compile(rb"""(?:[^>"']|"[^"]*"|'[^']*')*+>""")
_REFERENCE = re.compile(rb"&[^;\s<]*;|\r\n?")
_CLOSING_MARKS = re.compile(r"[.,;:!?…。、，！？”’)]*")
# These elements' content describes the document, and is not for speaking.
_UNSPOKEN = ("desc", "metadata")
_WHOLE_SPANS = ("say-as", "sub", "phoneme")


@dataclass(frozen=True)
class Delivery:
    """How a stretch of text is spoken. None, and a rate of 1, leave that as it was asked for the whole text."""

    voice: str | None = None
    language: str | None = None
    rate: float = 1.0


@dataclass(frozen=True)
class PlacedMark:
    name: str
    # Where its tag starts in the document.
    offset: int


@dataclass
class Stretch:
    delivery: Delivery
    # The seconds of silence that a break asks for before it, and whether it goes on with the paragraph before it.
    pause: float | None
    continues: bool
    parts: list[Traced] = field(default_factory=list)
    marks: list[PlacedMark] = field(default_factory=list)


def stretches(document: str) -> list[Stretch]:
    """A break at the very end gives a last stretch without text."""
    if len(document) > LONGEST_DOCUMENT:
        raise too_long()
    return _Parser(document).parsed()


def too_long() -> InputError:
    return InputError(f"This SSML has over {LONGEST_DOCUMENT:,} characters, which is the limit. Split it.")


def without_tags(opening: str) -> str:
    """Roughly the words of a text's opening, to detect its language by."""
    return re.sub(r"<[^<>]*>", " ", opening) if START.match(opening) else opening


@dataclass(frozen=True)
class _Element:
    name: str
    attributes: dict[str, str]
    delivery: Delivery
    start: int


class _Parser:
    def __init__(self, document: str) -> None:
        # XML allows nothing before its declaration.
        self._lead = document[: start.end()] if (start := START.match(document)) else ""
        self._source = document[len(self._lead) :].encode(errors="replace")
        self._expat = expat.ParserCreate("utf-8")
        self._expat.StartElementHandler, self._expat.EndElementHandler = self._open, self._close
        self._expat.CharacterDataHandler = self._characters
        self._expat.EntityDeclHandler = self._expat.AttlistDeclHandler = self._refuse_declaration
        self._expat.SkippedEntityHandler = self._refuse_declaration
        self._open_elements = [_Element("", {}, Delivery(), 0)]
        self._stretches = [Stretch(Delivery(), None, False)]
        # The text so far of the open element that is read as one span.
        self._span: list[str] = []
        # The last place that was asked for, in bytes and in characters.
        self._byte, self._character = 0, len(self._lead)

    def parsed(self) -> list[Stretch]:
        try:
            self._expat.Parse(self._source, True)
        except expat.ExpatError as error:
            cure = "Close every tag, and write & as &amp; and < as &lt;."
            raise self._error(f"{expat.ErrorString(error.code)}. {cure}", error.lineno, error.offset) from None
        return [stretch for stretch in self._stretches if stretch.parts or stretch.marks or stretch.pause is not None]

    def _open(self, name: str, attributes: dict[str, str]) -> None:
        if len(self._open_elements) > DEEPEST:
            raise self._fault(f"its elements are nested over {DEEPEST} deep, which is the limit. Flatten them.")
        outer, start = self._open_elements[-1].delivery, self._offset(self._expat.CurrentByteIndex)
        delivery = replace(outer, language=normal_code(attributes.get("xml:lang", "")) or outer.language)
        if name == "voice":
            delivery = replace(delivery, voice=attributes.get("name", "").strip() or outer.voice)
        elif name == "prosody" and "rate" in attributes:
            delivery = replace(delivery, rate=self._rate(attributes["rate"].strip(), outer.rate))
        elif name == "phoneme" and attributes.get("alphabet", "ipa").lower() != "ipa":
            raise self._fault(f'the alphabet {attributes["alphabet"][:20]!r} is not supported. Use alphabet="ipa".')
        if name == "break" and not self._is_inside(*_WHOLE_SPANS, *_UNSPOKEN):
            self._pause(self._seconds(attributes))
        if name == "mark" and "name" in attributes and not self._is_inside(*_UNSPOKEN):
            self._stretches[-1].marks.append(PlacedMark(attributes["name"], start))
        self._boundary(name)
        self._open_elements.append(_Element(name, attributes, delivery, start))

    def _close(self, name: str) -> None:
        element = self._open_elements.pop()
        if name in _WHOLE_SPANS and not self._is_inside(*_WHOLE_SPANS, *_UNSPOKEN):
            byte = self._expat.CurrentByteIndex
            # For an element without content, the index is already past its one tag.
            tag = None if self._source.endswith(b"/>", 0, byte) else _TAG_END.match(self._source, byte)
            words, kind = _whole_span(element, "".join(self._span))
            origin = Origin(element.start, self._offset(tag.end() if tag else byte), kind)
            self._span.clear()
            self._add(Traced.standing_for(words, origin), element.delivery)
        self._boundary(name)

    def _characters(self, text: str) -> None:
        if self._is_inside(*_UNSPOKEN):
            return
        if self._is_inside(*_WHOLE_SPANS):
            self._span.append(text)
            return
        byte = self._expat.CurrentByteIndex
        start, reference = self._offset(byte), _REFERENCE.match(self._source, byte)
        if reference and len(text) == 1:
            traced = Traced.standing_for(text, Origin(start, start + len(reference[0].decode())))
        else:
            traced = Traced.typed(text, start)
        self._add(traced, self._open_elements[-1].delivery)

    def _add(self, text: Traced, delivery: Delivery) -> None:
        last = self._stretches[-1]
        if not last.parts and (marks := _CLOSING_MARKS.match(text.text)) and self._earlier():
            # A stop that follows a break belongs to the words before the break.
            self._earlier().append(text[: marks.end()])
            text = text[marks.end() :]
        if last.parts and (last.delivery == delivery or not text.text.strip()):
            last.parts.append(text)
        elif last.parts:
            self._stretches.append(Stretch(delivery, None, True))
            self._add(text, delivery)
        elif text.text.strip():
            last.delivery, last.parts = delivery, [text]

    def _earlier(self) -> list[Traced]:
        """The parts of the last stretch that has any."""
        return next((stretch.parts for stretch in reversed(self._stretches) if stretch.parts), [])

    def _boundary(self, name: str) -> None:
        """A sentence or a paragraph starts or ends here."""
        last = self._stretches[-1]
        if name not in ("p", "s") or self._is_inside(*_WHOLE_SPANS, *_UNSPOKEN):
            return
        if last.parts:
            while not last.parts[-1].text.strip():
                last.parts.pop()
            words = last.parts[-1][: len(last.parts[-1].text.rstrip())]
            last.parts[-1] = words.followed_by(f"{full_stop(words.text)} ")
        if name == "p" and last.parts:
            self._stretches.append(Stretch(last.delivery, None, False))
        elif name == "p":
            last.continues = False

    def _pause(self, seconds: float) -> None:
        if not seconds:
            self._add(Traced.standing_for(" ", Origin(self._character, self._character)), Delivery())
            return
        if (last := self._stretches[-1]).parts or last.marks:
            self._stretches.append(last := Stretch(last.delivery, None, bool(last.parts) or last.continues))
        last.pause = (last.pause or 0) + seconds
        if last.pause > inline.LONGEST_PAUSE:
            raise self._fault(f"a pause lasts at most {inline.LONGEST_PAUSE:.0f} s. Shorten it.")

    def _seconds(self, attributes: dict[str, str]) -> float:
        if time := _TIME.fullmatch(attributes.get("time", "").strip()):
            return float(time[1]) / (1000 if time[2] == "ms" else 1)
        if "time" in attributes or (strength := attributes.get("strength", "medium")) not in _STRENGTHS:
            raise self._fault(f'a break takes time="500ms", time="2s", or a strength of {", ".join(_STRENGTHS)}.')
        return _STRENGTHS[strength]

    def _rate(self, typed: str, outer: float) -> float:
        if typed in _RATES:
            return _RATES[typed]
        if parts := _RATE.fullmatch(typed):
            size = float(parts[2]) / (100 if parts[3] else 1)
            # A change, such as +20%, is counted from the rate around it.
            if (rate := outer * (1 + size if parts[1] == "+" else 1 - size) if parts[1] else size) > 0:
                return rate
        raise self._fault(f"{typed[:20]!r} is not a rate. Write 80%, +20%, 1.2, or one of {', '.join(_RATES)}.")

    def _is_inside(self, *names: str) -> bool:
        return any(element.name in names for element in self._open_elements)

    def _offset(self, byte: int) -> int:
        """Expat counts bytes, and spans count characters. The places come in order."""
        self._character += len(self._source[self._byte : byte].decode())
        self._byte = max(self._byte, byte)
        return self._character

    def _refuse_declaration(self, *_: object) -> None:
        raise self._fault("only XML's own five entities and numeric references are allowed. Write the text out.")

    def _fault(self, problem: str) -> InputError:
        return self._error(problem, self._expat.CurrentLineNumber, self._expat.CurrentColumnNumber)

    def _error(self, problem: str, line: int, column: int) -> InputError:
        column += len(self._lead.rpartition("\n")[2]) if line == 1 else 0
        line += self._lead.count("\n")
        return InputError(f"SSML, line {line}, column {column + 1}: {problem}")


def _whole_span(element: _Element, content: str) -> tuple[str, str]:
    """The text of a `say-as`, `sub` or `phoneme`, and its kind."""
    attributes = element.attributes
    if element.name == "say-as":
        return content, f"{SAY_AS}{attributes.get('interpret-as', '').lower()}:{attributes.get('format', '')}"
    if element.name == "sub":
        return attributes.get("alias", content), "sub"
    # A dot divides syllables, which no voice marks.
    phonemes = re.sub(r"[.\[\]/]", "", attributes.get("ph", "")).strip()
    return (f"[[/{phonemes}/]]", "phonemes") if phonemes else (content, "")
