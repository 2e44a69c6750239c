"""mode=adapt and base=auto. The quick tests use tones and a tiny voice, so they show the parts and not a likeness."""

import json

import numpy as np
import pytest
import soundfile
import torch

from tests.support import build
from tests.support.vits import QUICK, UNSCORED, tones, write_corpus
from voxkiln.eval.acoustics.pitch import VoicePitch, voice_pitch
from voxkiln.pipeline.stages import base
from voxkiln.runtime import hub, load
from voxkiln.runtime.engines.vits import catalogue
from voxkiln.runtime.errors import CheckFailed
from voxkiln.train.adapt import adaptation
from voxkiln.train.adapt.envelopes import BANDS, Analyser
from voxkiln.train.adapt.pitch import PitchControl, Prior, search, stride_for, with_stride
from voxkiln.train.adapt.retuning import retune
from voxkiln.train.adapt.timbre import convert_envelopes
from voxkiln.train.adapt.warping import match_frames
from voxkiln.train.data.spectra import Spectra
from voxkiln.train.vits.architecture import Architecture
from voxkiln.train.vits.generator import Generator

RATE = 22050


def buzz(hertz, seconds=1.0):
    """Harmonics of one density whatever the pitch, up to 8 kHz."""
    phase = 2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE
    return (sum(np.cos(n * phase) for n in range(1, int(8000 / hertz))) * hertz**0.5 / 2000).astype(np.float32)


def test_an_envelope_does_not_show_the_pitch():
    low, high = (Analyser(RATE, 256).envelope(buzz(hertz), 256)[6:40, 10:-10].mean(dim=1) for hertz in (130, 240))
    assert (low - high).abs().max() < 0.15


@pytest.mark.parametrize("hop", [160, 224, 384])
def test_a_filter_scales_the_wave_and_keeps_its_phase(hop):
    audio = tones(0)[: 40 * hop]
    doubled = Analyser(RATE, hop).filtered(audio, hop, torch.full((BANDS, 40), np.log(2)))
    np.testing.assert_allclose(doubled[hop:-hop], 2 * audio[hop:-hop], atol=1e-4)


def test_warping_finds_a_known_stretch():
    ours = Analyser(RATE, 256).envelope(tones(1), 256)
    held = torch.cat([torch.arange(30), torch.arange(30, 45).repeat_interleave(3), torch.arange(45, ours.shape[1])])
    matched, _ = match_frames(ours, ours[:, held])
    assert (held[matched] - torch.arange(ours.shape[1])).abs().float().mean() < 1


def test_the_timbre_map_learns_a_tilt():
    torch.manual_seed(0)
    ours = [Analyser(RATE, 256).envelope(tones(seed), 256) for seed in range(3)]
    theirs = [envelope * 0.9 + torch.linspace(-1, 1, BANDS)[:, None] for envelope in ours]
    before, after = (
        (torch.cat(x, 1) - torch.cat(theirs, 1)).abs().mean() for x in (ours, convert_envelopes(ours, theirs, 10))
    )
    assert after < before / 3


@pytest.mark.parametrize(("hertz", "stride"), [(150, 8), (200, 8), (230, 7), (300, 5), (900, 5), (100, 10), (40, 12)])
def test_the_stride_takes_only_what_the_prior_cannot(hertz, stride):
    control = PitchControl(None, None, None, *np.log([155, 123, 214]))
    assert stride_for(control, 8, hertz) == stride


@pytest.mark.parametrize("stride", [5, 7, 8, 11])
def test_a_new_stride_changes_only_the_frame_length(stride):
    generator = Generator(Architecture(hidden_channels=8, latent_channels=8, filter_channels=8, decoder_channels=16))
    latents = torch.randn(1, 8, 6)
    audio = with_stride(generator, stride).dec(latents, None)
    assert audio.shape[2] == 6 * 32 * stride
    assert stride != 8 or torch.equal(audio, generator.dec(latents, None))


@pytest.mark.parametrize(("hertz", "spread"), [(190, 5), (120, 2.5)])
def test_the_search_finds_the_median_and_the_range_of_a_made_up_voice(hertz, spread):
    def heard(shift, widening):
        return VoicePitch(150 * np.exp(0.1 * shift + 0.004 * shift * abs(shift)), 1, 3 * (1 + 0.13 * widening))

    found = heard(*search(heard, np.log(hertz), spread, upwards=hertz > 150))
    assert (found.hertz, found.range_semitones) == pytest.approx((hertz, spread), rel=0.02)


def test_a_voice_whose_pitch_does_not_follow_is_left_alone():
    assert search(lambda *_: VoicePitch(150, 1, 3), np.log(200), 5, upwards=True) == (0, 0)


def test_setting_the_prior_starts_from_the_original_each_time():
    generator = Generator(Architecture(hidden_channels=8, latent_channels=8, filter_channels=8, decoder_channels=16))
    generator.eval().requires_grad_(False)
    control = PitchControl(torch.randn(8), torch.randn(8), torch.randn(8), 0, 0, 0)

    def mean():
        return generator.enc_p(torch.arange(5)[None], torch.ones(1, 1, 5))[1][0].T

    before, prior = mean(), Prior(generator, control)
    prior.set(9, 9)
    prior.set(2, 0.5)
    pushed = 2 + 0.5 * (before - control.centre) @ control.weights
    torch.testing.assert_close(mean(), before + torch.outer(pushed, control.direction), atol=1e-4, rtol=1e-4)


def test_retuning_stops_when_it_diverges():
    decoder = Generator(Architecture(hidden_channels=8, latent_channels=8, filter_channels=8, decoder_channels=16)).dec
    with pytest.raises(CheckFailed, match="diverged at step 0"):
        retune(decoder, torch.full((8, 30, 8), torch.nan), torch.randn(30, 256), Spectra(RATE, 256), 2)


def test_a_base_that_is_too_far_away_is_warned_of(voxkiln, tiny_voice, tiny_corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(adaptation, "voice_pitch", lambda *_: VoicePitch(900, 1, 3))
    words = (f"out={tmp_path}", f"data={tiny_corpus}", f"base={tiny_voice}", "mode=adapt", "adapt.steps=1", *QUICK)
    assert "choose a closer base" in voxkiln("build", "voice", *words, "until=train").err


@pytest.mark.real
def test_an_adaptation_is_labelled_kept_and_can_be_trained_on(voxkiln, tiny_voice, tiny_corpus, tmp_path):
    words = ("build", "voice", f"out={tmp_path}", f"data={tiny_corpus}", f"base={tiny_voice}", "mode=adapt", *QUICK)
    first = voxkiln(*words, "adapt.steps=2", "until=export")
    assert first.code == 0 and "a likeness, not a clone" in first.err and "shows little of a timbre" in first.err
    details = json.loads((tmp_path / "bundle" / "manifest.json").read_text())["details"]
    assert details["hop_length"] == 32 * details["training"]["adaptation"]["stride"]
    assert "already adapted" in voxkiln(*words, "adapt.steps=2", "until=train").err
    # Minutes of work are set aside without restart=true, and hours are not.
    assert "earlier-1" in voxkiln(*words, "mode=train", "trainer.max_steps=1", "until=train").err
    voxkiln(*words, "until=train").refused("restart=true")
    adapted = f"base={tmp_path / 'checkpoints' / 'earlier-1' / 'last.ckpt'}"
    build("voice", tmp_path / "on", f"data={tiny_corpus}", adapted, "trainer.max_steps=1", "until=train", *QUICK)


def test_the_card_counts_the_clips_that_were_used_and_has_the_voices_name(tiny_voice, tiny_corpus, tmp_path):
    words = (f"data={tiny_corpus}", f"base={tiny_voice}", "mode=adapt", "adapt.steps=1", "adapt.max_minutes=0.04")
    build("voice", tmp_path / "ann", *words, *QUICK, "until=export")
    card = (tmp_path / "ann" / "model-card.md").read_text()
    # Each of the eight clips lasts about a second.
    assert "with 3 clips (3 s)" in card.splitlines()[card.splitlines().index("## History") + 3]
    assert "\n# ann: vits onnx fp32\n" in card


def test_an_adaptation_needs_a_base_in_the_same_language(voxkiln, tiny_voice, tiny_corpus, tmp_path):
    words = ("build", "voice", f"out={tmp_path}", f"data={tiny_corpus}", "mode=adapt", *QUICK)
    voxkiln(*words).refused("base=auto")
    voxkiln(*words, f"base={tiny_voice}", "language=de").refused("cannot teach a language", "mode=train")


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("base=de_DE-thorsten-medium", "speaks de-de"),
        ("base=de_DE-thorsten-medium mode=auto trainer.device=cpu", "speaks de-de"),
        ("base=auto base_candidates=[de_DE-thorsten-medium,fr_FR-siwis-low]", "speaks de-de"),
        ("base=auto", "no published voice speaks en-us"),
        ("base=en_US-kristin-medium speaker=ann", "one speaker"),
        ("base=en_US-kristin-medium trainer.nodes=2", "one machine"),
    ],
)
def test_what_the_keys_show_is_refused_before_any_stage(voxkiln, tiny_corpus, tmp_path, monkeypatch, words, why):
    monkeypatch.setattr(catalogue, "entries", lambda *_, **__: [])
    monkeypatch.setattr(catalogue, "download", lambda *_: pytest.fail("it went on to fetch the base"))
    keys = {"mode": "adapt"} | dict(word.split("=") for word in words.split())
    outcome = voxkiln("build", "voice", f"out={tmp_path}", f"data={tiny_corpus}", *QUICK, *map("=".join, keys.items()))
    outcome.refused(why)
    assert outcome.err.startswith("error: ")


@pytest.mark.parametrize(
    ("word", "why"),
    [("language=de", "a language"), ("phonemizer=graphemes", "new symbols"), ("audio.sample_rate=16000", "22050 Hz")],
)
def test_what_the_base_shows_is_refused_before_a_teacher_speaks(voxkiln, tiny_voice, tmp_path, word, why):
    (tmp_path / "lines.txt").write_text("Go on.")
    keys = (f"teacher={tiny_voice}", f"sentences={tmp_path / 'lines.txt'}", f"base={tiny_voice}", "mode=adapt")
    outcome = voxkiln("build", "voice", f"out={tmp_path / 'out'}", *keys, *QUICK, word)
    outcome.refused(why)
    assert "synthesize:" not in outcome.err and "prepare:" not in outcome.err


def test_auto_chooses_by_the_samples_of_a_mock_catalogue(tmp_path, monkeypatch):
    voices = {"eu_ES-low-medium": 95, "eu_ES-near-low": 170, "eu_ES-near-medium": 170, "en_US-other-medium": 180}
    entries = [
        catalogue.CatalogueVoice(name, name[:5].lower().replace("_", "-"), "", name.split("-")[2], 1, 0)
        for name in voices
    ]
    for name, hertz in voices.items():
        (folder := tmp_path / catalogue.folder_of(name) / "samples").mkdir(parents=True)
        soundfile.write(folder / "speaker_0.mp3", buzz(hertz), RATE)
    monkeypatch.setattr(catalogue, "entries", lambda **_: entries)
    monkeypatch.setattr(hub, "download", lambda *_, **__: hub.Snapshot(tmp_path))
    corpus = write_corpus(tmp_path / "corpus")
    for language, compared in (("eu", ["eu_ES-low-medium", "eu_ES-near-medium"]), ("mwl", ["en_US-other-medium"])):
        options = base.ChooseOptions(data=corpus, metadata={}, language=language, revision=None, candidates=None)
        base.choose(options, tmp_path)
        choice = json.loads((tmp_path / base.CHOICE).read_text())
        assert (list(choice["distances"]), choice["base"]) == (compared, compared[-1])


@pytest.mark.acceptance
def test_a_short_adaptation_of_a_real_voice_reaches_the_pitch(voxkiln, shared_data, tmp_path):
    corpus = shared_data / "ljspeech-mini"
    words = (f"data={corpus}", "language=en-us", "mode=adapt", "adapt.steps=20", "adapt.max_minutes=0.7", *UNSCORED)
    choice = ("base=auto", "base_candidates=[en_US-john-medium,en_US-kristin-medium]")
    outcome = voxkiln("build", "voice", f"out={tmp_path}", *words, *choice)
    assert outcome.code == 0 and "base=en_US-kristin-medium is the closest" in outcome.err
    recorded = voice_pitch((soundfile.read(file, dtype="float32")[0] for file in corpus.glob("wavs/*")), RATE)
    with load(tmp_path / "bundle") as speaker:
        lines = (shared_data / "sentences" / "en.txt").read_text().splitlines()[:8]
        spoken = voice_pitch((speaker.speak(line, seed=0).samples for line in lines), RATE)
    assert spoken.hertz == pytest.approx(recorded.hertz, rel=0.12)
