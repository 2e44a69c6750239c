"""Training never takes another clip's audio, or a text that is not what was said."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.support import ROOT
from tests.support.asterisk import installed
from tests.support.vits import QUICK, TEXTS, fake_whisper, tones, write_corpus
from voxkiln.runtime import InputError
from voxkiln.train.corpus.metadata import Row, read_corpus

SENTENCES = (ROOT / "configs" / "demo_corpus.txt").read_text().splitlines()


def read(folder, rows, files=None):
    for name in files or [f"wavs/{row.split('|')[0]}.wav" for row in rows]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    (folder / "metadata.csv").write_text("\n".join(rows), "utf-8")
    return read_corpus(folder)


def found(corpus):
    return [row.audio.relative_to(corpus.metadata.parent).as_posix() for row in corpus.rows]


@pytest.mark.parametrize("folders", [("a", "b"), ("wavs/a/take", "wavs/b/take")])
@pytest.mark.parametrize("others_row", [["3|a|Its own text here."], []])
def test_a_missing_file_is_never_another_speakers(tmp_path, folders, others_row):
    a, b = folders
    rows = ["3|b|The one that is gone.", "1|a|One of these.", "1|b|Two of those.", "2|a|And one more.", *others_row]
    corpus = read(tmp_path, rows, files := [f"{a}/1.wav", f"{b}/1.wav", f"{a}/2.wav", f"{a}/3.wav"])
    assert found(corpus) == files[: len(rows) - 1] and [row.line for row in corpus.rejected] == [1]


@pytest.mark.parametrize(
    ("home", "moved"),
    [("wavs", "rejected"), ("wavs", "wavs/descartes"), ("wavs", "no good"), ("day1", "rejected"), ("day1", "day1/x")],
)
def test_a_take_that_was_moved_away_is_not_found(tmp_path, home, moved):
    files = [*(f"{home}/{n}.wav" for n in range(3)), f"{moved}/3.wav"]
    corpus = read(tmp_path, [f"{n}|{TEXTS[n]}" for n in range(4)], files)
    assert found(corpus) == files[:3] and "put that path in the id" in corpus.rejected[0].reason
    assert found(read(tmp_path, [f"{name}|Go on." for name in files], files)) == files


def test_clips_may_lie_in_folders_of_any_size(tmp_path):
    files = [*(f"day1/{n}.wav" for n in range(7)), "day2/7.wav"]
    assert found(read(tmp_path, [f"{n}|{text}" for n, text in enumerate(TEXTS)], files)) == files


@pytest.mark.parametrize("folder", ["wavs/old_testament", "wavs/Bad Wolf", "wavs/session2", "extra"])
def test_a_small_session_in_a_folder_of_its_own_is_found(tmp_path, folder):
    files = [f"{'wavs' if n < 12 else folder}/{n}.wav" for n in range(15)]
    assert found(read(tmp_path, [f"{n}|{SENTENCES[n]}" for n in range(15)], files)) == files


def test_a_stray_beside_nested_sessions_and_a_namesake_in_wavs_are_not_found(tmp_path):
    files = [*(f"wavs/s{n % 2}/{n}.wav" for n in range(6)), "aussortiert/6.wav"]
    assert found(read(tmp_path, [f"{n}|{TEXTS[n]}" for n in range(7)], files)) == files[:6]
    for missing in ("3", "b/3"):
        rows = [f"{missing}|b|The one that is gone.", "3|a|Its own text here.", "4|b|Two of those.", "5|a|One more."]
        files = ["wavs/3.wav", "b/4.wav", "wavs/5.wav"]
        assert found(read(tmp_path / missing, rows, files)) == files


def test_a_garbled_row_is_rejected_and_real_letters_are_not(tmp_path):
    garbled = ["isnâ€™t the cafÃ©", "Привет".encode().decode("cp1252"), "caf\ufffd", "isn?t", "caf&eacute;"]
    garbled += ["Привет".encode("cp1251").decode("cp1252"), "縺薙ｓ縺ｫ縺｡縺ｯ"]
    right = ["NÃO, SÃO PAULO", "À côté de l’âne.", "ðə kˈɪln ɪz wˈɔːɹm", "Þú ert „góður“."]
    corpus = read(tmp_path, [f"c{n}|{text}" for n, text in enumerate(garbled + right)])
    assert [row.text for row in corpus.rows] == right and all("garbled" in row.reason for row in corpus.rejected)


@pytest.mark.parametrize("measure", [len, lambda text: len(text.split())])
def test_a_column_of_lengths_is_no_speaker(tmp_path, measure):
    corpus = read(tmp_path, [f"c{n}|{text}|{measure(text)}" for n, text in enumerate(SENTENCES)])
    assert [(row.text, row.speaker) for row in corpus.rows] == [(text, None) for text in SENTENCES]


def test_many_speakers_with_few_clips_each_are_still_speakers(tmp_path):
    corpus = read(tmp_path, [f"c{n}|spk{n % 20}|{text}" for n, text in enumerate(SENTENCES[:30])])
    assert len({row.speaker for row in corpus.rows}) == 20


def test_numbered_speakers_are_still_speakers(tmp_path):
    corpus = read(tmp_path, [f"c{n}|{text}|{40 + n % 5}" for n, text in enumerate(SENTENCES)])
    assert len({row.speaker for row in corpus.rows}) == 5


@pytest.mark.parametrize(
    "remarks",
    [
        ["retake this one", "", "", ""],
        ["retake this one", "a door slams", "too fast here", "she is hoarse"],
        ["1137", "1274", "2210", "1990"],
        ["Это перевод первой фразы.", "А это перевод второй.", "И ещё одной фразы.", "И самой последней."],
    ],
)
def test_a_column_of_remarks_is_refused(tmp_path, remarks):
    with pytest.raises(InputError, match=r"metadata\.columns=id,text,skip"):
        read(tmp_path, [f"c{n}|{SENTENCES[n]}|{remark}" for n, remark in enumerate(remarks)])


@pytest.mark.parametrize("row", ["The real sentence.|retake the sentence", "Room 12.|retake this one"])
def test_one_remark_among_spoken_forms_is_rejected(tmp_path, row):
    rows = ["a|In 1842.|In eighteen forty-two.", f"b|{row}", "c|Dr. Lee sat.|Doctor Lee sat."]
    (rejected,) = read(tmp_path, rows).rejected
    assert rejected.id == "b" and "metadata.columns=" in rejected.reason


@pytest.mark.parametrize(
    "pairs",
    [
        [("東京へ行く。", "とうきょうへいく。"), ("雨天中止", "ウテンチュウシ"), ("はい。", "はい。")],
        [("你好", "ni3 hao3"), ("谢谢你们", "xie4 xie4 ni3 men5")],
        [("The kiln is warm.", "ðə kˈɪln ɪz wˈɔːɹm."), ("Go on.", "ɡˌoʊ ˈɔn.")],
        [("The kiln.", "DH AH0 K IH1 L N ."), ("Go on now.", "G OW1 AA1 N N AW1 .")],
        [("Dr.", "Doctor"), ("Mr. Lee", "Mister Lee"), ("5 km", "five kilometres"), ("Go on.", "Go on.")],
        [("2023年12月25日", "二零二三年十二月二十五日"), ("你好", "你好")],
        [("12", "twelve"), ("$3.50", "three dollars fifty")],
    ],
)
def test_the_documented_second_forms_are_read(tmp_path, pairs):
    corpus = read(tmp_path, [f"c{n}|{raw}|{spoken}" for n, (raw, spoken) in enumerate(pairs)])
    assert [row.text for row in corpus.rows] == [spoken for _, spoken in pairs]


def misfit_of(texts, seconds):
    from voxkiln.train.corpus.misfit import find_misfit

    return find_misfit(
        [(Row(n + 1, "", text, Path()), s) for n, (text, s) in enumerate(zip(texts, seconds, strict=True))]
    )


@pytest.mark.parametrize("count", [16, 60, 3000])
def test_lengths_tell_shifted_and_shuffled_rows_from_right_ones(count):
    for seed in range(10):
        generator = np.random.default_rng(seed)
        texts = ["x" * size for size in generator.integers(15, 180, count)]
        seconds = [0.2 + len(text) / 15 * generator.lognormal(0, 0.1) for text in texts]
        assert misfit_of(texts, seconds) is None
        assert "1 row below" in str(misfit_of(texts[1:], seconds[:-1]))
        if count > 16:
            half = count // 2
            assert abs(misfit_of(texts[:half] + texts[half + 1 :], seconds[:-1]).rows[0].line - half) < 10
            assert misfit_of(random.Random(seed).sample(texts, count), seconds)


def test_shifted_transcripts_stop_the_build(voxkiln, tmp_path):
    texts = ["Go on. " * size for size in (1, 5, 2, 7, 1, 3, 8, 2, 6, 1, 4, 8, 2, 5, 1, 7)]
    corpus = write_corpus(tmp_path / "corpus", texts[1:] + texts[:1])
    for number, text in enumerate(texts):
        soundfile.write(corpus / "wavs" / f"c{number}.wav", tones(number, 0.2 + len(text) / 12), 22050)
    words = ("build", "voice", f"data={corpus}", "language=en", f"out={tmp_path / 'out'}", "until=prepare")
    voxkiln(*words).refused("lines 1 to 16", "1 row below", "audio.check_fit=false")
    assert voxkiln(*words, "audio.check_fit=false").code == 0
    checked = voxkiln("check", corpus, "--json")
    assert checked.code == 1 and "misfit" in {finding["kind"] for finding in json.loads(checked.out)["findings"]}
    assert voxkiln("check", corpus, "--json", "audio.check_fit=false").code == 0


def test_check_fails_where_the_keys_would_stop_a_build(voxkiln, tiny_corpus, tmp_path):
    outcome = voxkiln("check", tiny_corpus, "held_out=8", f"out={tmp_path}")
    assert outcome.code == 1 and "A build would stop. held_out=8" in outcome.out
    assert "A build would stop" in (tmp_path / "check.html").read_text("utf-8")


def test_a_stretch_of_short_words_that_are_alike_is_no_shift():
    generator = np.random.default_rng(0)
    sentences = ["x" * size for size in generator.integers(30, 180, 100)]
    seconds = [len(text) / 15 * generator.lognormal(0, 0.1) for text in sentences]
    # Words on their own are said slowly, so the shorter recording of the next row is nearer the usual rate.
    words = ["x" * size for size in (12, 10, 8, 6, 5, 4, 3)] * 6
    lengths = [1.25 * (len(word) + 3) / 15 for word in words]
    assert misfit_of(sentences + words, seconds + lengths) is None


@pytest.mark.real
def test_debians_telephone_prompts_pass_and_stop_when_shifted(voxkiln, tmp_path):
    """Allison Smith's recordings have a long stretch of digits and weekdays."""
    sounds, listing = installed("en")
    outcome = voxkiln("check", sounds, f"metadata.file={listing}", "--json")
    result = json.loads(outcome.out)
    assert outcome.code == 0 and len({finding["line"] for finding in result["findings"]}) < 50
    assert {"beep", "confbridge-join", "tt-monkeys"} <= {entry["id"] for entry in result["rejected"]}
    ids, texts = ([clip[key] for clip in result["accepted"]] for key in ("id", "text"))
    rows = zip(ids[300:], texts[300:400] + texts[401:], strict=False)
    (shifted := tmp_path / "shifted.txt").write_text("".join(f"{name}: {text}\n" for name, text in rows))
    outcome = voxkiln("check", sounds, f"metadata.file={shifted}", "--json")
    assert outcome.code == 1
    assert "1 row below" in json.loads(outcome.out)["stops"]


def test_a_recogniser_finds_a_shift_among_sentences_of_one_length(voxkiln, tiny_corpus, tmp_path, monkeypatch):
    # Clip N of the tiny corpus lasts 0.8 + N / 20 s.
    whisper = fake_whisper(lambda speech: TEXTS[round((speech.seconds - 0.8) * 20) - 1], "fake, one row off")
    monkeypatch.setattr("voxkiln.eval.scorers.suite.Whisper", lambda *_: whisper)
    words = (
        f"data={tiny_corpus}",
        f"out={tmp_path}",
        "trainer.max_steps=1",
        "until=train",
        *QUICK,
        "eval.whisper=base",
    )
    voxkiln("build", "voice", *words).refused("do not fit", "audio.check_fit=false")
    checked = voxkiln("check", tiny_corpus, "language=en-us", "--json")
    assert checked.code == 1 and "do not fit" in json.loads(checked.out)["stops"]


@pytest.mark.real
def test_real_recordings_pass_and_stop_when_shifted(voxkiln, shared_data, tmp_path):
    corpus = shutil.copytree(shared_data / "ljspeech-mini", tmp_path / "corpus")
    words = ("build", "voice", f"data={corpus}", "language=en-us", f"out={tmp_path / 'out'}", "until=prepare")
    assert voxkiln(*words).code == 0
    ids, texts = zip(*(line.split("|", 1) for line in (corpus / "metadata.csv").read_text().splitlines()), strict=True)
    for wrong in (texts[1:] + texts[:1], texts[:12] + texts[13:] + texts[12:13], random.Random(0).sample(texts, 32)):
        (corpus / "metadata.csv").write_text("".join(f"{a}|{b}\n" for a, b in zip(ids, wrong, strict=True)))
        voxkiln(*words).refused("audio.check_fit=false")
