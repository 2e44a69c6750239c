"""SSML, as passages and as speech."""

import numpy as np
import pytest

from tests.support import omnivoice as omnivoice_support
from tests.support.text import read
from voxkiln.runtime import InputError, load
from voxkiln.runtime.text import ssml
from voxkiln.runtime.text.passages import PassageReader, as_paragraphs


def say_as(name, text, more=""):
    return f'<say-as interpret-as="{name}"{more}>{text}</say-as>'


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("It costs $5 &amp; *more*, <emphasis>real</emphasis>ly.", "It costs five dollars and *more*, really."),
        (f"Room {say_as('digits', '1984')}.", "Room one nine eight four."),
        (f"({say_as('characters', 'a1-b')})", "(A-, one, dash, B)."),
        (say_as("telephone", "+44 20-79"), "plus four four, two zero, seven nine"),
        (say_as("date", "3/4/2020", ' format="dmy"'), "April third, twenty twenty."),
        (say_as("date", "2020-03", ' format="ym"'), "March twenty twenty."),
        (say_as("date", "3/4/2020"), "March fourth, twenty twenty."),
        (
            say_as("ordinal", "22") + " " + say_as("cardinal", "1984"),
            "twenty-second one thousand nine hundred eighty-four",
        ),
        (say_as("ordinal", "many") + " " + say_as("unit", "5 km"), "many five kilometers."),
        ('<sub alias="World Wide Web">WWW</sub>', "World Wide Web."),
        ('A <phoneme alphabet="ipa" ph="ki.ln">kiln</phoneme>!', "A [[kiln]]!"),
        ('<audio src="a.wav">A bell<desc>ring</desc></audio><mark name="m"/><!-- no -->.', "A bell."),
        ('<s>One</s><s>Two <break strength="none"/>three?</s>', "One. Two three?"),
        (f'<lang xml:lang="de-DE">{say_as("ordinal", "3")} Mai, 5 €</lang>', "dritter Mai, fünf Euro."),
    ],
)
def test_the_words_for(body, said):
    assert [passage.text for passage in read(f"<speak>{body}</speak>")] == [said]


def test_breaks_paragraphs_and_changes_of_delivery():
    document = """ <?xml version="1.0"?>
    <speak version="1.1" xmlns="http://www.w3.org/2001/10/synthesis">
      <p>One<break time="250ms"/>. Two <prosody rate="50%">slow <prosody rate="+50%">less</prosody></prosody>.</p>
      <p><voice name="ann">Three</voice></p><break strength="strong"/><break time="1s"/>
    </speak>"""
    found = [(each.text, each.pause, each.continues, each.delivery) for each in as_paragraphs(read(*document))]
    assert found == [
        ("One.", None, False, ssml.Delivery()),
        ("Two.", 0.25, True, ssml.Delivery()),
        ("slow.", None, True, ssml.Delivery(rate=0.5)),
        ("less.", None, True, ssml.Delivery(rate=0.75)),
        ("Three.", None, False, ssml.Delivery(voice="ann")),
        ("", 1.7, False, ssml.Delivery()),
    ]


def test_spans_are_offsets_in_the_document():
    digits = say_as("digits", "12")
    document = f'\n<speak>Café &#233;t&#233;\r\n$5 {digits} <sub alias="b"/> <![CDATA[x]]></speak>'
    (passage,) = read(document)
    typed = [document[span.start : span.end] for span in passage.words.spans()]
    assert typed == ["Café", "&#233;t&#233;", "$5", digits, '<sub alias="b"/>', "x"]


@pytest.mark.parametrize("text", ["<speaker> is a tag", "Say <speak>", "<spe> a"])
def test_other_text_is_not_ssml(text):
    assert read(*text)[0].text.startswith(text)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ("<speak>\nA <p>b</speak>", "line 2, column 9: mismatched tag"),
        ("\n  <speak>é & b</speak>", r"line 2, column 13: not well-formed.*&amp;"),
        ("<speak>never closed", "line 1, column 20: no element found"),
        ("<speak>&nbsp;</speak>", "undefined entity"),
        ('<?xml version="1.0"?><!DOCTYPE speak [<!ENTITY a "aaaa">]><speak>&a;</speak>', "five entities"),
        ('<?xml version="1.0"?><!DOCTYPE speak SYSTEM "speak.dtd"><speak>&a;</speak>', "five entities"),
        ("<speak>" + "<p>" * 40, "nested over 32 deep"),
        ('<speak><break time="soon"/></speak>', 'line 1, column 8: a break takes time="500ms"'),
        ('<speak><break time="61s"/></speak>', "at most 60 s"),
        ('<speak><prosody rate="-100%">a</prosody></speak>', "'-100%' is not a rate"),
        ('<speak><phoneme alphabet="x-sampa" ph="a">a</phoneme></speak>', 'Use alphabet="ipa"'),
    ],
)
def test_a_bad_document_is_refused_by_its_place(document, message):
    with pytest.raises(InputError, match=message):
        read(document)


def test_an_endless_document_is_refused_at_the_limit():
    reader = PassageReader(lambda *_: None)
    with pytest.raises(InputError, match="1,000,000 characters"):
        list(reader.feed("<speak>" + "a" * ssml.LONGEST_DOCUMENT))


def test_a_break_and_a_rate_are_heard(voxkiln, tiny_voice):
    with load(tiny_voice) as speaker:

        def speech(text, speed=1.0):
            return speaker.speak(text, seed=0, speed=speed).samples

        assert np.array_equal(speech('<speak>Go on<break time="2s"/>Sit</speak>'), speech("Go on [pause:2s] Sit"))
        assert np.array_equal(speech('<speak><prosody rate="200%">Go on</prosody></speak>'), speech("Go on", 2))
        assert np.array_equal(speech('<speak xml:lang="en-GB"><p>Go on</p><p>Sit</p></speak>'), speech("Go on\n\nSit"))
    voxkiln("say", tiny_voice, "<speak>Go <b></speak>", "--show").refused("line 1, column 16")
    voxkiln("say", tiny_voice, '<speak><lang xml:lang="fr">Oui</lang></speak>', "--show").refused("language", "fr")


def test_voices_and_languages_change_within_a_text(kokoro_stand_in):
    with load(kokoro_stand_in("onnx")) as speaker:
        parts = [("Pay $5.", "af_random"), ("Paga $5.", "ef_random")]
        mixed = speaker.speak('<speak>Pay $5. <voice name="ef_random">Paga $5.</voice></speak>', voice="af_random")
        assert np.array_equal(mixed.samples, np.concatenate([speaker.speak(a, voice=b).samples for a, b in parts]))
        lines = speaker.read('<speak>Pay <lang xml:lang="es-MX">5 km</lang></speak>', voice="af_random")
        assert [line.words for line in lines] == ["Pay.", "cinco kilómetros."]


def test_a_text_cannot_name_a_file_as_its_voice(tmp_path):
    (recording := tmp_path / "voice.wav").touch()
    with load(omnivoice_support.bundle("lean")) as speaker, pytest.raises(InputError, match="Unknown voice"):
        speaker.speak(f'<speak><voice name="{recording}">Hi</voice></speak>')
