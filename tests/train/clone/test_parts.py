"""The parts of a fit, on signals whose answers are known."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tests.train.clone.corpora import spoken
from voxkiln.export.kokoro.graph import split_models, weight_shapes
from voxkiln.export.kokoro.stand_in import NARROW, random_styles, random_weights
from voxkiln.runtime.audio.measures import snr_db
from voxkiln.runtime.audio.samples import resample
from voxkiln.runtime.targets.cpu import Cpu
from voxkiln.train.clone import descent, starting_voice
from voxkiln.train.clone.alignment import align
from voxkiln.train.clone.choosing import Candidate, clearest
from voxkiln.train.clone.contours import pitch_of
from voxkiln.train.clone.denoising import Denoiser
from voxkiln.train.clone.descent import Problem, Progress, descend
from voxkiln.train.clone.losses import TimbreLoss, treble_bands, treble_of
from voxkiln.train.clone.room import Room
from voxkiln.train.clone.short_utterances import ShortUtterances
from voxkiln.train.clone.spectra import power
from voxkiln.train.kokoro import decoder
from voxkiln.train.kokoro.layers import DOWN, UP
from voxkiln.train.kokoro.model import Kokoro, whole_frames

RATE, CPU = 24_000, torch.device("cpu")
IDS, STYLE = torch.tensor([0, 50, 83, 54, 156, 57, 16, 65, 0]), torch.from_numpy(random_styles("af_test")[6])


@pytest.fixture(scope="module")
def weights():
    return random_weights(weight_shapes(NARROW))


def speech(number=0, seconds=None):
    audio = resample(spoken()[number].samples, spoken()[number].sample_rate, RATE)[: seconds and seconds * RATE]
    return torch.from_numpy(np.pad(audio, (6000, 6000 - len(audio) % 600)))


def hiss(length, level):
    return level * torch.randn(length, generator=torch.Generator().manual_seed(0))


def test_the_torch_model_equals_the_onnx_graph(weights):
    front, back = (Cpu().open(graph.SerializeToString()) for graph in split_models(NARROW, weights))
    theirs = front.run({"input_ids": IDS[None].numpy(), "style": STYLE[None].numpy(), "speed": np.ones(1, "f4")})
    model = Kokoro.of(NARROW, weights, CPU)
    durations, pitch, energy = model.prosody(model.context(IDS), STYLE)
    frames = model.text_frames(IDS, whole_frames(durations))
    assert snr_db(theirs["text"][0].T, frames.numpy()) > 90 and snr_db(theirs["energy"][0, 0], energy.numpy()) > 90
    excitation = decoder.excitation_of(model.layers, NARROW.istftnet, pitch)
    assert snr_db(theirs["excitation"][0, :11].T, excitation[:, :11].numpy()) > 50
    # The phase of an empty bin is rounding noise, so both decoders are given the same excitation.
    x = decoder.decode_frames(model.layers, frames, pitch, energy, STYLE[:128])
    ours = decoder.generate(model.layers, NARROW.istftnet, x, torch.from_numpy(theirs["excitation"][0].T), STYLE[:128])
    assert snr_db(back.run(theirs)["waveform"][0, 20:-20], 1.5 * ours.numpy()[20:-20]) > 80


def test_offsets_fold_into_the_weights_and_have_true_gradients(weights):
    generator, layer = torch.Generator().manual_seed(0), "decoder.encode.conv1"
    bias = "decoder.generator.noise_res.0.adain1.0.fc.bias"
    shapes = {layer + DOWN: (34, 2), layer + UP: (2, 32), bias: weights[bias].shape}
    offsets = {name: (0.2 * torch.randn(shape, generator=generator)).requires_grad_() for name, shape in shapes.items()}
    model = Kokoro.of(NARROW, weights, CPU)

    def speak(model):
        return model.speak(IDS, model.context(IDS), STYLE)[0]

    moved = speak(model.moved_by(offsets))
    folded = {
        name: weights[name] + each.detach().numpy()
        for name, each in model.moved_by(offsets).layers.folded_offsets().items()
    }
    assert snr_db(moved.detach().numpy(), speak(Kokoro.of(NARROW, weights | folded, CPU)).numpy()) > 80
    assert snr_db(moved.detach().numpy(), speak(model).numpy()) < 30

    # The backward passes of the convolution and of Snake are our own, so a finite difference checks them.
    (gradient,) = torch.autograd.grad(moved.square().sum(), offsets[bias])
    step = 0.01 * gradient / gradient.norm()
    ahead, behind = (
        speak(model.moved_by(offsets | {bias: offsets[bias] + way})).square().sum() for way in (step, -step)
    )
    assert (ahead - behind).item() / 0.02 == pytest.approx(gradient.norm().item(), rel=0.03)


def test_pitch_is_found_through_hum_and_hiss():
    hertz = torch.linspace(110, 220, RATE)
    voice = sum((2 * torch.pi * number * hertz.cumsum(0) / RATE).sin() / number for number in range(1, 9))
    audio = torch.nn.functional.pad(0.05 * voice, (RATE // 2,) * 2) + hiss(2 * RATE, 0.005)
    audio += 0.02 * (2 * torch.pi * 100 * torch.arange(2 * RATE) / RATE).sin()
    pitch = pitch_of(audio, Room.of([audio]))
    assert not pitch[4:36].any() and not pitch[124:156].any()
    assert (pitch[44:116] / hertz[::300][4:76]).log().abs().max() < 0.02


def test_a_rooms_noise_pauses_and_bandwidth_are_measured():
    clean = torch.from_numpy(resample(resample(speech().numpy(), RATE, 8000), 8000, RATE))
    assert 3400 < Room.of([clean]).bandwidth_hz < 4000
    noise = hiss(len(clean), 0.005)
    room = Room.of([clean + noise])
    assert room.noise().sum() / power(noise).mean(dim=1).sum() == pytest.approx(1, abs=0.2)
    pauses = room.pauses(clean + noise)
    assert pauses[:15].all() and not pauses[power(clean).sum(dim=0) > 10 * room.noise().sum()].any()


def test_noise_is_taken_out_only_where_it_hides_much_of_the_speech():
    clean = speech()
    noise = hiss(len(clean), 0.1 * clean.std())
    denoiser = Denoiser(room := Room.of([clean + noise]), [clean + noise])
    hidden = power(clean) < 0.01 * room.noise()
    left = power(denoiser(clean + noise))[hidden].median() / power(noise)[hidden].median()
    assert left < 0.02 and denoiser.room.noise().median() < 0.01 * room.noise().median()
    assert snr_db(clean.numpy(), denoiser(clean + noise).numpy()) > snr_db(clean.numpy(), (clean + noise).numpy())

    quiet = clean + noise / 1000
    assert snr_db(quiet.numpy(), Denoiser(Room.of([quiet]), [quiet])(quiet).numpy()) > 70


def test_the_loss_prefers_a_voice_without_the_room_and_with_its_treble():
    clean = speech(seconds=1)
    narrow = torch.from_numpy(resample(resample(clean.numpy(), RATE, 12_000), 12_000, RATE))
    noise = torch.from_numpy(resample(hiss(len(clean) // 2, 0.1 * clean.std()).numpy(), 12_000, RATE))
    room = Room.of([recorded := narrow + noise])
    given = recorded, room.pauses(recorded), treble_of(power(clean), treble_bands(room.bandwidth_hz))
    best, hissing, muffled = (TimbreLoss(room, CPU)(voice, *given) for voice in (clean, clean + noise, narrow))
    assert best + 0.1 < min(hissing, muffled)


def test_alignment_finds_a_pause_and_tells_a_wrong_text():
    said = speech()
    frames = len(said) // 600
    durations = torch.tensor([4] * (frames // 4 - 1) + [4 + frames % 4])
    # The same speech, with ten more frames of silence before it.
    recorded = torch.nn.functional.pad(said, (6000, 0)) + hiss(len(said) + 6000, 0.002)
    room = Room.of([recorded])
    found = align(power(recorded), power(said), durations, room)
    assert (found.durations.cumsum(0) - durations.cumsum(0) - 10)[3:-6].abs().max() <= 1
    assert found.durations.sum() == frames + 10 and found.durations.min() >= 1
    assert align(power(speech(1)), power(said), durations, room).cost > 3 * found.cost
    assert align(power(recorded[:9000]), power(said), durations, room) is None


def test_the_clearest_clips_are_chosen():
    clean = speech().numpy()
    clips = [clean + hiss(len(clean), 0.02).numpy(), clean, (clean * 9).clip(-1, 1), clean[:30_000], clean]
    assert clearest([Candidate(len(clip) / RATE, lambda clip=clip: (clip, RATE)) for clip in clips], 6) == [1, 4]


def towards(target, held_out, calls):
    def loss(values, example):
        calls.append(example)
        return (values["x"] - example).square().sum()

    return Problem(
        "x", {"x": torch.zeros(1)}, {"x": 0.05}, 300, lambda generator: generator.gauss(target, 1), loss, held_out
    )


def test_an_interrupted_descent_ends_as_an_unbroken_one_on_any_number_of_cores(tmp_path, monkeypatch):
    class Interrupting(list):
        def append(self, example):
            super().append(example)
            if len(self) > 130:
                raise KeyboardInterrupt

    whole, calls = descend(towards(9, [9.0], all_calls := []), 0, Progress(tmp_path / "whole.pt", "a"))[0], []
    monkeypatch.setenv("VOXKILN_THREADS", "2")
    with pytest.raises(KeyboardInterrupt):
        descend(towards(9, [9.0], Interrupting()), 0, Progress(tmp_path / "state.pt", "a"))
    assert Progress(tmp_path / "state.pt", "other recordings").states == {}
    assert descend(towards(9, [9.0], calls), 0, Progress(tmp_path / "state.pt", "a"))[0] == whole
    assert len(calls) <= len(all_calls) - 100
    assert descend(towards(9, [9.0], []), 1, Progress(tmp_path / "other.pt", "a"))[0] != whole


def test_a_descent_stops_when_the_held_out_loss_rises_and_keeps_its_best(tmp_path):
    values, step = descend(towards(9, [2.0], calls := []), 0, Progress(tmp_path / "state.pt", "a"))
    assert values["x"].item() == pytest.approx(2, abs=0.6)
    assert len(calls) < descent.BATCH * (step + (descent.PATIENCE + 1) * descent.CHECK_EVERY)


def test_short_utterances_change_only_the_short_rows(weights, tmp_path):
    own, teacher = (torch.from_numpy(random_styles(name)) for name in ("af_test", "af_other"))
    weights = weights | {"predictor.F0_proj.bias": np.array([200], np.float32)}
    taught = partial(ShortUtterances, Kokoro.of(NARROW, weights, CPU), teacher, torch.full((256,), 0.15), hertz=120)
    assert taught(["həlˈoʊ."]).phrases == []
    short = taught(["ðə kˈɪln ɪz wˈɔɹm, ænd wiː ʃˈæl fˈaɪɚ."])
    assert torch.cat([each.pitch for each in short.phrases]).median() == pytest.approx(120, rel=0.1)
    problems = short.prosody(2), short.timbre(2, Kokoro.of(NARROW, weights, CPU), own)
    first, second = (descend(problem, 0, Progress(tmp_path / "state.pt", "test"))[0] for problem in problems)
    changed = short.blended_into(own, first | second) != own
    assert changed[:45].all() and not changed[45:].any()


@pytest.mark.parametrize(
    ("hertz", "like", "sex"),
    [(120, "af_a", "male"), (165, "af_a", "female"), (165, "am_b", "male"), (200, "am_b", "female")],
)
def test_the_nearer_starting_voice_decides_the_sex_only_where_the_pitch_does_not(
    weights, monkeypatch, hertz, like, sex
):
    """The speaker model is a fake, for which two clips are alike only if their samples are."""
    model, voices = Kokoro.of(NARROW, weights, CPU), {name: random_styles(name) for name in ("af_a", "am_b")}
    fake = SimpleNamespace(score=lambda clip: (part := np.diff(clip.samples[:1200])) / np.linalg.norm(part))
    monkeypatch.setattr(starting_voice, "SpeakerEncoder", lambda: fake)
    ids = torch.tensor([0, *(NARROW.vocab[symbol] for symbol in "hɛlo"), 0])
    audio, _ = model.speak(ids, model.context(ids), torch.tensor(voices[like][3]))
    recordings = SimpleNamespace(pitch=(0, hertz, 0), audio=[audio.detach()], clips=[SimpleNamespace(symbols="hɛlo")])
    assert starting_voice.sex_of(recordings, model, voices, "en-us") == sex
