"""The cheap training step against the textbook one."""

import torch
from torch.nn.utils.rnn import pad_sequence

from bench.sides.training import clips
from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.train.data.batches import Batch, padded_length
from voxkiln.train.loop import module as training
from voxkiln.train.loop.defaults import settings_for
from voxkiln.train.loop.record import TrainingRecord
from voxkiln.train.options import TrainerOptions
from voxkiln.train.vits import discriminators
from voxkiln.train.vits.architecture import Architecture
from voxkiln.train.vits.discriminators import Discriminators
from voxkiln.train.vits.generator import Generator
from voxkiln.train.vits.losses import WEIGHTS, adversarial_losses, discriminator_loss, reconstruction_losses

SIZE = Architecture(hidden_channels=16, latent_channels=16, filter_channels=16, decoder_channels=16, posterior_layers=2)
FRAMES = 8


def plain_gradients(module, batch):
    """A spectrogram for each clip, convolutions throughout, and a pass through the discriminators for each loss."""
    counts = batch.frame_counts.tolist()
    alone = [
        module.spectra.linear(wave[None, :, : count * 256])[0].T
        for wave, count in zip(batch.audio, counts, strict=True)
    ]
    spectrogram = pad_sequence(alone, batch_first=True).transpose(1, 2)
    encoded = module.model_g.encode(batch.ids, batch.id_counts, spectrogram, batch.frame_counts)
    starts = [int(torch.randint(2**31, ())) % (count - FRAMES + 1) for count in counts]
    real = torch.stack([wave[:, at * 256 : (at + FRAMES) * 256] for wave, at in zip(batch.audio, starts, strict=True)])
    latents = torch.stack([z[:, at : at + FRAMES] for z, at in zip(encoded.latents, starts, strict=True)])
    generated = module.model_g.dec(latents, None)

    losses = reconstruction_losses(module.spectra, real, generated) | {
        "kl": encoded.kl,
        "duration": encoded.duration_loss,
    }
    losses |= adversarial_losses(module.model_d(real), module.model_d(generated))
    sum(weight * losses[name] for name, weight in WEIGHTS.items()).backward()
    module.model_d.zero_grad()
    discriminator_loss(module.model_d(real), module.model_d(generated.detach())).backward()
    return {name: weight.grad for name, weight in module.named_parameters()}


def test_the_gradients_are_those_of_the_plain_formulation(monkeypatch):
    batch, module = small_batch(), small_module()

    monkeypatch.setattr(discriminators, "BY_PRODUCTS", True)
    torch.manual_seed(1)
    module.backpropagate(*module.losses(batch)[:2])
    cheap = {name: weight.grad for name, weight in module.named_parameters()}
    module.zero_grad()

    monkeypatch.setattr(discriminators, "BY_PRODUCTS", False)
    torch.manual_seed(1)
    plain = plain_gradients(module, batch)
    assert all(gradient.any() for name, gradient in plain.items() if name.startswith(("model_d", "model_g.dec")))
    for name, gradient in plain.items():
        assert (cheap[name] - gradient).norm() <= 1e-4 * gradient.norm() + 1e-7, name


def small_module(rank_number=0, **options):
    voice = Voice(sample_rate=22050, language="en", phonemizer_language="en", symbols={})
    record = TrainingRecord(identity="", base=None, synthetic=None, clips=2, corpus_seconds=1)
    settings = settings_for(TrainerOptions(device="cpu", segment_frames=FRAMES, **options), record, FRAMES)
    return training.VitsModule(Generator(SIZE), Discriminators(16), voice, settings, record, 1, rank_number)


def small_batch():
    ((ids, _, audio, _),) = clips(2, shapes=1)
    counts, frames = torch.tensor([20, 13]), torch.tensor([60, 41])
    return Batch(ids[:, :20], counts, audio[:, :, : 60 * 256], frames, torch.zeros_like(counts))


def test_each_process_draws_noise_of_its_own():
    drawn = []
    for rank_number in (0, 1, 0):
        small_module(rank_number).seed_the_step()
        drawn.append(torch.randn(4))
    assert drawn[0].equal(drawn[2]) and not drawn[0].equal(drawn[1])


def test_the_decoders_last_stage_stays_in_float32():
    module, seen = small_module(precision="bf16"), []
    for layer in module.model_g.dec.ups:
        layer.register_forward_hook(lambda _, __, output: seen.append(output.dtype))
    module.losses(small_batch())
    assert seen == [torch.bfloat16] * (len(seen) - 1) + [torch.float32] and len(seen) > 1


def test_padding_for_a_gpu_gives_few_shapes_and_the_same_alignment(monkeypatch):
    assert len({padded_length(frames) for frames in range(100, 1700)}) < 20
    assert all(frames <= padded_length(frames) <= 1.25 * frames for frames in range(64, 1700))
    monkeypatch.setattr(torch.Tensor, "pin_memory", torch.Tensor.clone)
    monkeypatch.setattr(torch, "randn_like", torch.zeros_like)
    module, batch = small_module().eval(), small_batch()
    plain, padded = (module._encode(module.model_g, each) for each in (batch, batch.for_a_gpu()))
    assert padded.alignment.shape == (2, 64) and padded.alignment[:, :41].equal(plain.alignment[:, :41])
    torch.testing.assert_close(padded.kl, plain.kl)
