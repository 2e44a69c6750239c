"""The words of a Markdown text, block by block."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from voxkiln.runtime.text.splitting import PARAGRAPH_END, closed

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# Text without any of these is not parsed, which spares most sentences the import.
_MARKUP = re.compile(r"[*_`<\\]|~~|\]\(|&#?\w+;|^ ?(?:[-+•#>|=]|\d+[.)]\s)", re.MULTILINE)
_PRODUCT = re.compile(r"(?<=[0-9A-Za-z)])\*(?=[0-9A-Za-z(])")
# What CommonMark leaves beside Chinese and Japanese quotation marks, or where a chat answer was cut short.
_STRAY_BOLD = re.compile(r"(?<![\d*])\*{2,}|(?<=\d)\*{2,}(?![\d*])")
_GREATER = re.compile(r"^ ?>(?==?\d)", re.MULTILINE)
_BULLET = re.compile(r"^ ?• ?", re.MULTILINE)
_TABLE_RULE = re.compile(r"^(?=[^\n]*\|)(?=[^\n]*--)[-|: ]+$", re.MULTILINE)
_TABLE_ROW = re.compile(r"^ ?\|([^\n]*)\| ?$", re.MULTILINE)
_CHECKBOX = re.compile(r"^\[[ xX]\] ")
_HTML = re.compile(
    r"</?(?:(a|b|i|u|em|strong|span|code|kbd|mark|sub|sup)|br|hr|p|div|ul|ol|li|h\d)(?: [^<>]*=[^<>]*)? ?/?>"
)
_ADDRESS = re.compile(r"[/.#:]|^$")
_CODE_LANGUAGE = re.compile(r"[a-z+#-]{0,12}")
# The parser drops text that is nested deeper than this.
DEEPEST = 20


def blocks(text: str) -> list[str]:
    """The plain text of each block. Headings and list items get a full stop, so that they end like sentences."""
    if not _MARKUP.search(text):
        return PARAGRAPH_END.split(text)
    text = _GREATER.sub(r"\\>", _BULLET.sub("- ", _PRODUCT.sub(" * ", text)))
    text = _TABLE_ROW.sub(_row, _TABLE_RULE.sub("", text))
    tokens = _parser().parse(text)
    if any(token.level >= DEEPEST - 1 for token in tokens):
        return PARAGRAPH_END.split(text)
    return [_STRAY_BOLD.sub("", block) for block in _blocks(tokens)]


def _row(row: re.Match[str]) -> str:
    return f"\n{closed(', '.join(filter(None, map(str.strip, row[1].split('|')))))}\n"


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Books indent their paragraphs, and the last two rules would swallow words.
    unwanted = ["code", "reference", "html_block"]
    return MarkdownIt("commonmark", {"maxNesting": DEEPEST}).enable("strikethrough").disable(unwanted)


def _blocks(tokens: Sequence["Token"]) -> Iterator[str]:
    depth, number = 0, ""
    for token in tokens:
        if token.type.startswith(("heading", "list_item")):
            depth += token.nesting
            if number:
                yield closed(number)
            number = token.info
        elif token.type == "fence":
            yield "" if _CODE_LANGUAGE.fullmatch(token.info.strip()) else token.info
            yield from PARAGRAPH_END.split(token.content)
        elif token.type == "inline":
            words = "".join(_words(token.children or ()))
            words = closed(_CHECKBOX.sub("", words)) if depth else words
            yield f"{number}, {words}" if number else words
            number = ""


def _words(tokens: Sequence["Token"]) -> Iterator[str]:
    target = ""
    for token in tokens:
        if token.type == "link_open":
            target = str(token.attrs["href"])
            yield "" if _ADDRESS.search(target) else " "
        elif token.type == "link_close" and not _ADDRESS.search(target):
            # As in f[x](y), which is no link.
            yield f" ({_parser().normalizeLinkText(target)})"
        elif token.type == "image":
            yield from _words(token.children or ())
        elif token.type.endswith("break"):
            yield " "
        elif token.type == "html_inline" and (tag := _HTML.fullmatch(token.content)):
            yield "" if tag[1] else " "
        else:
            yield token.content
