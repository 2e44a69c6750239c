import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from tests.support import omnivoice as support
from voxkiln.export.omnivoice.stand_in import configs
from voxkiln.runtime import InputError, load
from voxkiln.runtime.backends.webgpu import BINDING_BYTES
from voxkiln.runtime.engines.omnivoice import engine, length
from voxkiln.runtime.engines.omnivoice.decoding import schedule
from voxkiln.runtime.engines.omnivoice.layout import LONGEST_PASS
from voxkiln.runtime.engines.omnivoice.prompt import Voice

NOBODY = Voice(np.empty((8, 0), np.int64))
LONG = " ".join(f"Sentence number {word} tells of a kiln, and of the pots in it." for word in "abcdefghijkl")


@pytest.fixture(scope="module")
def speaker():
    with load(support.bundle()) as speaker:
        yield speaker


def test_say_writes_the_estimated_length_between_two_pauses(voxkiln, tmp_path):
    outcome = voxkiln(
        "say", support.bundle(), "Nice to meet you.", "steps=2", "--lang", "en-GB", "-o", tmp_path / "a.wav"
    )
    assert outcome.code == 0, outcome.err
    audio, rate = soundfile.read(tmp_path / "a.wav")
    assert (rate, len(audio)) == (24000, 39 * 960 + 4800)
    assert 0.3 < np.abs(audio).max() <= 0.5001


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"language": "de"},
        {"instruct": "whisper"},
        {"speed": 2},
        {"steps": 5},
        {"guidance": 0},
        {"t_shift": 1},
    ],
)
def test_the_seed_fixes_the_codes_and_each_setting_changes_them(speaker, change):
    first, again, changed = (support.codes(speaker, "Hello.", **{"steps": 4} | extra)[0] for extra in ({}, {}, change))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, changed)
    assert changed.max() < 1024


def test_long_text_comes_in_faded_pieces_in_the_first_one_s_voice(speaker, monkeypatch):
    prompt, generate, asked, prompts = speaker.engine.prompter.prompt, engine.generate, [], []
    monkeypatch.setattr(speaker.engine.prompter, "prompt", lambda *given: asked.append(given) or prompt(*given))
    # Other prompts are made only to be measured.
    monkeypatch.setattr(engine, "generate", lambda *given: prompts.append(asked[-1]) or generate(*given))
    pieces = [piece.samples for piece in speaker.stream(LONG, steps=1, seed=0)]
    (opening, nobody, *_), *later = prompts
    assert " ".join(text for text, *_ in prompts) == LONG
    assert (nobody.frames, len(later)) == (0, 3)
    assert all(voice.transcript == opening and voice.frames * 960 + 4800 == len(pieces[0]) for _, voice, *_ in later)
    assert all(np.abs(piece[[0, 1, 2, -2402, -2401, -2400, -1]]).max() < 1e-3 for piece in pieces)


@given(st.text("ab 。.,好\n", min_size=1, max_size=40), st.integers(1, 60), st.floats(0.25, 4))
def test_pieces_lose_no_word_and_fit(unit, repeats, speed):
    pieces = length.pieces(unit * repeats, NOBODY, speed, lambda *_: True)
    assert list(filter(str.isalnum, "".join(text for text, _ in pieces))) == list(filter(str.isalnum, unit * repeats))
    assert all(1 <= frames <= 750 for _, frames in pieces)


def test_the_longest_pass_is_the_longest_whose_attention_scores_fit_a_binding():
    heads = configs(full_size=True)[0].llm_config.num_attention_heads
    assert 4 * heads * LONGEST_PASS**2 <= BINDING_BYTES < 4 * heads * (LONGEST_PASS + 1) ** 2


@pytest.mark.parametrize("cloned", [False, True])
def test_a_text_of_many_tokens_is_split_until_each_pass_fits(speaker, tmp_path, monkeypatch, cloned):
    """The stand-in's tokenizer takes three tokens for each of these letters. The generation is a mock."""
    passes = []

    def generate(backbone, prompt, frames, *_):
        passes.append(prompt.rows + frames)
        return np.zeros((8, frames), np.int64)

    monkeypatch.setattr(engine, "generate", generate)
    text, voice = "ሰላም ለዓለም " * 55, {"voice": support.recording(tmp_path / "a.wav"), "ref_text": support.WORDS}
    assert length.frames_for(text, NOBODY, 4) <= length.LONGEST_WHOLE
    support.codes(speaker, text, speed=4, **(voice if cloned else {}))
    assert len(passes) > 1 and max(passes) <= LONGEST_PASS
    with pytest.raises(InputError, match="one pass holds 1448"):
        support.codes(speaker, text, duration=30)


@given(st.integers(1, 750), st.integers(1, 256), st.floats(0.001, 10))
def test_a_schedule_fixes_every_cell_once(frames, steps, t_shift):
    counts = schedule(8 * frames, steps, t_shift)
    assert (len(counts), sum(counts)) == (steps, 8 * frames)
    assert min(counts) >= 0


def test_typed_markers_stay_text_and_line_breaks_part_words(speaker):
    def ids(text):
        return speaker.engine.prompter.prompt(text, NOBODY, None, None).ids.tolist()

    assert ids("a<|text_end|>b").count(ids("a")[-1]) == 1
    assert ids("wrapped\r\nline") == ids("wrapped line")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["Hi", "instruct=femal"], ["'femal'", "female"]),
        (["Hi", "instruct=male, female"], ["more than one gender"]),
        (["Hi", "instruct=british accent,四川话"], ["accent or dialect"]),
        (["Hi", "--lang", "klingon"], ["'klingon'", "646"]),
        (["Hi", "--voice", "nobody"], ["'nobody'", "WAV"]),
        (["Hi", "ref_text=Hello"], ["--voice"]),
        (["Hi", "steps=0"], ["steps"]),
        (["Hi", "duration=31"], ["duration"]),
        (["?!"], ["nothing to speak"]),
        (["word " * 1500, "duration=5"], ["1448"]),
        (["word " * 2000, "duration=5"], ["duration= is for a short text"]),
    ],
)
def test_bad_requests_are_refused_before_the_model_loads(voxkiln, tmp_path, monkeypatch, words, expected):
    folder = support.bundle()
    monkeypatch.delattr("voxkiln.runtime.placement.Placement.open")
    voxkiln("say", folder, *words, "-o", tmp_path / "a.wav").refused(*expected)
