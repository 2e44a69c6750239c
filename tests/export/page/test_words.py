"""The times of words in a bundle's page, against Python's."""

import random
from contextlib import contextmanager

import pytest

from tests.support.page import chromium, hosting
from tests.support.text import CASES, hard_sentences
from voxkiln.export.page import text_rules
from voxkiln.runtime import load
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.runtime.text.traced import Traced
from voxkiln.runtime.words.tokens import Excerpt, by_ideographs, tokens_of

# Markdown, a character that takes two UTF-16 units, an amount, the lexicon, phonemes, pauses and several sentences.
TEXT = "# 𝐇i\n\n**It** cost $12.50, at the [kiln](http://a.b/c). [pause:0.4s] A [pear](/pˈɛɹ/)—yes? <b>No</b>."
TYPED = ["𝐇i", "It", "cost", "$12.50", "at", "the", "kiln", "A", "pear", "yes", "No"]
STREAM = """async ([text, options]) => {
    const [pieces, { sampleRate }] = [[], speaker];
    for await (const piece of speaker.stream(text, options)) pieces.push([piece.length / sampleRate, piece.words]);
    return pieces;
}"""
# VITS draws noise for its durations, which is turned off here as it is in Python.
LOAD = """async () => {
    const { Files } = await import("./web/files.js");
    const one = Files.prototype.one;
    Files.prototype.one = async function (name) {
        const content = await one.call(this, name);
        if (name !== "web/page.json") return content;
        const page = JSON.parse(new TextDecoder().decode(content));
        if (page.scales) page.scales[2] = 0;
        return new TextEncoder().encode(JSON.stringify(page));
    };
    window.speaker = await (await import("./web/voxkiln.js")).load("./", { provider: "wasm" });
}"""


@contextmanager
def blank_page(bundle):
    """A document in the bundle's folder that loads no model, as a web developer's own page would be."""
    with hosting(bundle) as url, chromium() as browser:
        page = browser.new_page()
        page.goto(f"{url}manifest.json")
        yield page


def times(words):
    return [each[edge] for word in words for each in (word, *word["phonemes"]) for edge in ("start", "end")]


def without_times(words):
    return [(word["text"], word["span"], [phoneme["symbol"] for phoneme in word["phonemes"]]) for word in words]


def same_words(page, speaker, text, tolerance, settings=(), **options):
    """Returns the page's words."""
    expected = [word.as_json() for word in speaker.speak(text, loudness="model", **options, **dict(settings)).words]
    found, made = [], 0
    for seconds, words in page.evaluate(STREAM, [text, options]):
        assert all(made - 0.001 <= word["start"] < made + seconds for word in words)
        found, made = found + words, made + seconds
    assert without_times(found) == without_times(expected)
    assert times(found) == pytest.approx(times(expected), abs=tolerance)
    return found


def markdown_texts(count):
    """Seeded jumbles of marks, words and amounts."""
    bits = [
        *"*_`#-.,:()[]<>|~&\\ \n—😀",
        " ",
        " ",
        "\n\n",
        "**",
        "~~",
        "\n- ",
        "\n1. ",
        "\n# ",
        "\n> ",
        "\n```sh\n",
        "\n|--|--|\n",
    ]
    bits += [
        "[a kiln](http://a.b)",
        "![x](y.png)",
        "f[x](y)",
        "<b>",
        "</b>",
        "<br>",
        "<!-- no -->",
        "&amp;",
        "[x] ",
        "• ",
    ]
    bits += [
        "[[ kˈɪln ]]",
        "[[main page]]",
        "e\u0301",
        "𝐇i",
        "2*3",
        *["Zebra", "it's", "$12.50", "Dr. ", "5 km", " 7 "] * 4,
    ]
    generator = random.Random(0)
    return ["".join(generator.choices(bits, k=generator.randint(2, 14))) for _ in range(count)]


@pytest.mark.real
def test_the_page_reads_markdown_and_places_each_word_as_python_does(kokoro_page):
    script = """async ([patterns, languages, cases]) => {
        const { Normaliser } = await import("./web/text/normaliser.js");
        const { tokensOf } = await import("./web/words/timeline.js");
        const page = { patterns, lexicon: [] };
        const made = new Map(Object.entries(languages).map(([code, data]) => [code, new Normaliser(page, data)]));
        const placed = (words, typed) => tokensOf(words, [...typed]).map(({ text, span, said }) => [text, span, said]);
        return cases.map(([code, typed]) =>
            made.get(code).paragraphs(typed).map((words) => [words.text, placed(words, typed)]));
    }"""

    def in_python(code, typed):
        for words in Normaliser(code).paragraphs(Traced.typed(typed)):
            # The page gives a lone sign, such as *, no word of its own.
            tokens = tokens_of(words, Excerpt(0, typed), by_ideographs, lambda _: "")
            yield [words.text, [[token.text, [*token.span], token.said] for token in tokens]]

    english = [TEXT, ">" * 40 + " deep", *(typed for typed, _ in hard_sentences("en")), *markdown_texts(1000)]
    cases = [*(case[:2] for case in CASES), ("de", "3. Mai\n4. Platz"), *(("en-us", typed) for typed in english)]
    languages = {code: text_rules.normaliser_data(code) for code in dict(cases)}
    with blank_page(kokoro_page) as page:
        found = page.evaluate(script, [text_rules.patterns(), languages, cases])
    compared = ((case, own, list(in_python(*case))) for case, own in zip(cases, found, strict=True))
    assert [(case, own, expected) for case, own, expected in compared if own != expected] == []


@pytest.mark.acceptance
def test_vits_has_pythons_words(vits_page):
    with blank_page(vits_page) as page, load(vits_page) as speaker:
        page.evaluate(LOAD)
        words = same_words(page, speaker, TEXT, 0.002, {"noise_w": 0})
        assert [word["text"] for word in words] == TYPED == [TEXT[slice(*word["span"])] for word in words]
        assert "".join(phoneme["symbol"] for phoneme in words[3]["phonemes"]).endswith("sˈɛnts")
        same_words(page, speaker, "It is. Go on.", 0.03, {"noise_w": 0}, speed=2)


@pytest.mark.real
def test_kokoro_has_pythons_words(kokoro_page):
    with blank_page(kokoro_page) as page, load(kokoro_page) as speaker:
        page.evaluate(LOAD)
        assert [word["text"] for word in same_words(page, speaker, "*Hi*, $5. Go", 0.002)] == ["Hi", "$5", "Go"]
        same_words(page, speaker, "¿5 €? Sí.", 0.03, voice="ef_random", speed=2)


@pytest.mark.acceptance
def test_the_hard_sentences_have_pythons_words(vits_page):
    with blank_page(vits_page) as page, load(vits_page) as speaker:
        page.evaluate(LOAD)
        for typed, _ in hard_sentences("en"):
            same_words(page, speaker, typed, 0.002, {"noise_w": 0})
