import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from voxkiln.pipeline.building import compose_recipe
from voxkiln.train.data.batches import BucketedBatches, load_batches
from voxkiln.train.vits.alignment import monotonic_alignment
from voxkiln.train.vits.architecture import Architecture
from voxkiln.train.vits.discriminators import Discriminators
from voxkiln.train.vits.generator import TRAINING_ONLY, Generator
from voxkiln.train.vits.spline import Spline
from voxkiln.train.vits.weights import add_weight_norm


def size(name):
    return Architecture(**compose_recipe("voice", {"model": name})["model"])


def count(network, prefix="", skip=()):
    return sum(p.numel() for n, p in network.named_parameters() if n.startswith(prefix) and not n.startswith(skip))


def test_sizes_have_the_parameters_of_published_voices():
    medium, discriminators = Generator(size("medium")), Discriminators(1)
    assert count(medium, skip=TRAINING_ONLY) == 15_650_459
    assert count(Generator(size("high")), "dec.") == 14_327_424
    assert count(Generator(size("x-low"))) < count(medium) / 2
    add_weight_norm(medium)
    add_weight_norm(discriminators)
    assert (count(medium), count(discriminators)) == (23_663_792, 46_747_132)


@given(st.integers(1, 4), st.integers(0, 4), st.integers(0, 999))
def test_alignment_is_the_best_of_all_monotonic_paths(symbols, spare_frames, seed):
    frames = symbols + spare_frames
    # Padding on both axes must make no difference.
    scores = torch.randn(2, frames + 2, symbols + 1, generator=torch.Generator().manual_seed(seed))
    path = monotonic_alignment(scores, torch.tensor([frames, frames + 2]), torch.tensor([symbols, symbols + 1]))[
        0, :frames
    ]
    candidates = [
        [sum(frame >= move for move in moves) for frame in range(frames)]
        for moves in itertools.combinations(range(1, frames), symbols - 1)
    ]
    assert path.tolist() == max(candidates, key=lambda steps: scores[0, range(frames), steps].sum())


def test_the_spline_inverts_and_reports_its_own_slope():
    torch.manual_seed(0)
    spline = Spline(*(torch.randn(200, width, dtype=torch.float64) for width in (10, 10, 9)))
    x = torch.linspace(-7, 7, 200, dtype=torch.float64, requires_grad=True)
    y, log_slope = spline.forward(x)
    torch.testing.assert_close(spline.inverse(y), x)
    torch.testing.assert_close(log_slope, torch.autograd.grad(y.sum(), x)[0].log())
    assert (y - x).abs().max() > 0.5


def test_padding_does_not_change_a_sentence():
    torch.manual_seed(0)
    generator = Generator(size("tiny")).eval()
    for parameter in generator.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    ids, scales = torch.randint(256, (2, 12)), torch.tensor([0.0, 2.0, 0.0])
    alone = generator.speak(ids[:1, :3], torch.tensor([3]), scales).latents
    padded = generator.speak(ids, torch.tensor([3, 12]), scales).latents
    torch.testing.assert_close(padded[:1, :, : alone.shape[2]], alone, atol=1e-5, rtol=0)


@given(st.lists(st.integers(1, 999), min_size=1, max_size=40), st.integers(1, 5), st.integers(0, 30))
def test_an_epoch_uses_every_clip_once_and_any_step_can_be_resumed(lengths, batch_size, step):
    batches = BucketedBatches(lengths, batch_size, seed=0)
    assert sorted(itertools.chain(*batches.epoch(3))) == list(range(len(lengths)))
    assert next(iter(BucketedBatches(lengths, batch_size, 0, step))) == next(itertools.islice(batches, step, None))


def test_reading_ahead_keeps_the_order():
    assert list(load_batches(dict(enumerate("abcde")), [4, 0, 2, 1, 3, 0], None)) == list("eacbda")


def test_buckets_leave_little_padding():
    lengths = list(range(100, 1100))
    padded = sum(max(lengths[n] for n in batch) * len(batch) for batch in BucketedBatches(lengths, 16, 0).epoch(0))
    assert padded == pytest.approx(sum(lengths), rel=0.12)
