"""The words of a Markdown text, block by block. The web page is given the patterns too."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING

from voxkiln.runtime.text.splitting import PARAGRAPH_END, full_stop
from voxkiln.runtime.text.traced import Edit, Traced

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# Text without any of these is not parsed, which spares most sentences the import.
MARKUP = re.compile(r"[*_`<\\]|~~|\]\(|&#?\w+;|^ ?(?:[-+•#>|=]|:-|\d+[.)]\s)", re.MULTILINE)
UNSEEN = re.compile(r"<!--.*?-->|<(script|style)\b[^<>]*>.*?</\1>", re.DOTALL)
# The stars of 2*3*4, 2**8 and f**k, and the sign of >5.
NOT_MARKUP = re.compile(
    r"(?<=[0-9A-Za-z)])\*(?=[0-9A-Za-z(])|(?<=\d)\*\*(?=\d)|(?<=[A-Za-z])(?<![\w*]{3})\*{2,}(?=[a-z]+\b(?!\*))"
    r"|(?:^|(?<=^ ))>(?==?\d)",
    re.MULTILINE,
)
# What CommonMark leaves beside Chinese and Japanese quotation marks, or where a chat answer was cut short.
STRAY_BOLD = re.compile(r"(?<![\dA-Za-z*])\*{2,}|(?<!\*)\*{2,}(?![\dA-Za-z*])")
BULLET = re.compile(r"^ ?• ?", re.MULTILINE)
TABLE_RULE = re.compile(r"^(?=[^\n]*\|)(?=[^\n]*--)[-|: ]+$", re.MULTILINE)
FRAMED_ROW, ANY_ROW = re.compile(r"^ ?\|[^\n]*\| ?$", re.MULTILINE), re.compile(r"^[^\n|]*\|[^\n]*$", re.MULTILINE)
CELL_END = re.compile(r"(?<!\\)\|")
TICK = re.compile(r"(?:[✓✔✅☑✗✘❌✖]\ufe0f?|\[[ xX]\])$")
CHECKBOX = re.compile(r"^\[[ xX]\] ")
# In "a<b and c>d" there is no tag, so an attribute has to have a value.
TAG = re.compile(r"</?([A-Za-z][\w:-]*)(\s[^<>]*=[^<>]*| open| controls)?\s?/?>")
INLINE_TAGS = re.compile(
    "a|abbr|b|big|cite|code|del|dfn|em|font|i|ins|kbd|mark|q|s|samp|small|span|strike|strong|sub|sup|tt|u|var|wbr"
)
BLOCK_TAGS = re.compile(
    r"article|aside|blockquote|body|br|caption|center|d[dlt]|details|div|fig(?:ure|caption)|footer|h[1-6r]|head(?:er)?"
    "|html|img|li|main|nav|[ou]l|p|picture|pre|section|summary|table|t(?:body|foot|head|[dhr])"
)
ADDRESS = re.compile(r"[/.#:]|^$")
DESTINATION = re.compile(r"[^\]]{0,8}\]\((?:[^()]|\([^()]*\))*\)")
CODE_LANGUAGE = re.compile(r"[a-z+#-]{0,12}")
# The parser drops text that is nested deeper than this.
DEEPEST = 20
# Books indent their paragraphs, the next two rules would swallow words, and the last hides how a sign was typed.
UNWANTED_RULES = ("code", "reference", "html_block", "text_join")


def blocks(text: Traced, *, skip_code: bool = False) -> list[Traced]:
    """The plain text of each block. Headings and list items get a full stop, so that they end like sentences."""
    if not MARKUP.search(text.text):
        return text.split(PARAGRAPH_END)
    source = _rows_as_sentences(text.sub(UNSEEN, "").sub(BULLET, "- "))
    signs = (place for run in NOT_MARKUP.finditer(source.text) for place in range(*run.span()))
    source = source.edited(Edit(place, place, "\\") for place in list(signs))
    tokens = _parser().parse(source.text)
    if any(token.level >= DEEPEST - 1 for token in tokens):
        return text.split(PARAGRAPH_END)
    return [block.sub(STRAY_BOLD, "") for block in _Walk(source, skip_code).blocks(tokens)]


def _closed(text: Traced) -> Traced:
    return (text := text.strip()).followed_by(full_stop(text.text))


def _rows_as_sentences(text: Traced) -> Traced:
    rows = ANY_ROW if TABLE_RULE.search(text.text) else FRAMED_ROW
    text, parts, done = text.sub(TABLE_RULE, ""), [], 0
    for row in rows.finditer(text.text):
        cells = Traced.joined((cell.strip() for cell in text[row.start() : row.end()].split(CELL_END)), ", ")
        ended = cells.followed_by(".") if TICK.search(cells.text) else _closed(cells)
        parts += [text[done : row.start()].followed_by("\n"), ended.followed_by("\n")]
        done = row.end()
    return Traced.joined([*parts, text[done:]])


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"maxNesting": DEEPEST}).enable("strikethrough").disable(UNWANTED_RULES)


class _Walk:
    """The parser gives only the lines of a block, so each token is looked for in those lines, after the last one."""

    def __init__(self, source: Traced, skip_code: bool) -> None:
        self._source, self._skip_code = source, skip_code
        self._flat = source.text.replace("\n", " ")
        self._line_starts = [0, *accumulate(len(line) + 1 for line in source.text.split("\n"))]
        self._cursor = self._end = 0

    def blocks(self, tokens: Sequence["Token"]) -> Iterator[Traced]:
        depth, number = 0, Traced()
        for token in tokens:
            if token.map:
                self._cursor = max(self._cursor, min(self._line_starts[token.map[0]], len(self._flat)))
                self._end = self._line_starts[token.map[1]]
            if token.type.startswith(("heading", "list_item")):
                depth += token.nesting
                yield _closed(number)
                number = self._take(token.info)
            elif token.type == "fence" and not self._skip_code:
                yield _closed(number)
                number, label = Traced(), self._take(token.info.strip())
                yield Traced() if CODE_LANGUAGE.fullmatch(label.text) else label
                for paragraph in PARAGRAPH_END.split(token.content):
                    yield Traced.joined(map(self._take, paragraph.split()), " ")
            elif token.type == "inline":
                words = Traced.joined(self._words(token.children or ()))
                yield Traced.joined([number, _closed(words.sub(CHECKBOX, "")) if depth else words], ", ")
                number = Traced()

    def _words(self, tokens: Sequence["Token"]) -> Iterator[Traced]:
        target = ""
        for token in tokens:
            if token.type == "link_open":
                target = str(token.attrs["href"])
                yield self._inserted("" if ADDRESS.search(target) else " ")
            elif token.type == "link_close" and not ADDRESS.search(target):
                # As in f[x](y), which is no link.
                yield self._inserted(" (")
                yield self._take(_parser().normalizeLinkText(target)).followed_by(")")
            elif token.type in ("link_close", "image"):
                yield from self._words(token.children or ())
                if token.markup != "autolink" and (rest := DESTINATION.match(self._flat, self._cursor, self._end)):
                    self._cursor = rest.end()
            elif token.type.endswith("break"):
                yield self._inserted(" ")
            elif token.type == "html_inline":
                yield self._tag(self._take(token.content))
            elif token.type == "text_special":
                typed = self._take(token.markup)
                yield typed.edited([Edit(0, len(typed), token.content)])
            else:
                yield self._take(token.content)

    def _tag(self, typed: Traced) -> Traced:
        """A name in angle brackets, as in List<String>, is read unless it is HTML's or is used as tags are."""
        if not (tag := TAG.fullmatch(typed.text)):
            return typed
        if INLINE_TAGS.fullmatch(tag[1].lower()):
            return Traced()
        is_tag = BLOCK_TAGS.fullmatch(tag[1].lower()) or tag[2] or "/" in tag[0] or f"</{tag[1]}>" in self._flat
        return self._inserted(" ") if is_tag else typed

    def _take(self, content: str) -> Traced:
        if (start := self._flat.find(content.replace("\n", " "), self._cursor, self._end)) < 0:
            return self._inserted(content)
        self._cursor = start + len(content)
        return self._source[start : self._cursor]

    def _inserted(self, words: str) -> Traced:
        return Traced.standing_for(words, self._source.origin(self._cursor, self._cursor))
