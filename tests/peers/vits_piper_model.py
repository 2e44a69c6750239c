"""Write into FOLDER a small random two-speaker voice made by Piper's own model code, with what that code computes.

Runs in the peers' environment.
"""

import sys
import types
from pathlib import Path

import torch

# The wheel lacks this compiled module, and nothing here calls it.
sys.modules["piper.train.vits.monotonic_align"] = types.ModuleType("unused")
from piper.train.vits import losses, models  # noqa: E402

folder = Path(sys.argv[1])
torch.manual_seed(0)
settings = {"resblock_dilation_sizes": ((1, 2), (2, 6), (3, 12)), "upsample_rates": (8, 8, 4)}
generator = models.SynthesizerTrn(
    n_vocab=256,
    spec_channels=513,
    segment_size=32,
    inter_channels=16,
    hidden_channels=32,
    filter_channels=48,
    n_heads=2,
    n_layers=3,
    kernel_size=3,
    p_dropout=0.1,
    resblock="2",
    resblock_kernel_sizes=(3, 5, 7),
    upsample_initial_channel=32,
    upsample_kernel_sizes=(16, 16, 8),
    n_speakers=2,
    gin_channels=8,
    **settings,
).eval()
discriminators = models.MultiPeriodDiscriminator().eval()
torch.set_grad_enabled(False)
for parameter in generator.parameters():
    # Layers that start at zero would hide mistakes.
    parameter += 0.05 * torch.randn_like(parameter)

state = {f"model_g._orig_mod.{name}": tensor for name, tensor in generator.state_dict().items()}
state |= {f"model_d.{name}": tensor for name, tensor in discriminators.state_dict().items()}
stale = {"dataset_dir": Path("/old/place"), "sample_bytes": 2}
torch.save({"state_dict": state, "hyper_parameters": settings | stale}, folder / "piper.ckpt")

ids, id_counts, speakers = torch.randint(100, (2, 15)), torch.tensor([15, 9]), torch.tensor([1, 0])
spectrogram, frame_counts = torch.rand(2, 513, 40), torch.tensor([40, 31])
durations, real, fake = torch.randint(1, 6, (2, 1, 15)).float(), torch.randn(1, 1, 2048), torch.randn(1, 1, 2048)
speaker = generator.emb_g(speakers)[:, :, None]
hidden, _, _, id_mask = generator.enc_p(ids, id_counts)
_, mean, log_std, frame_mask = generator.enc_q(spectrogram, frame_counts, g=speaker)
real_scores, fake_scores, real_features, fake_features = discriminators(real, fake)
torch.manual_seed(1)
results = {
    "duration_loss": generator.dp(hidden, id_mask, durations * id_mask, g=speaker),
    "mean": mean,
    "log_std": log_std,
    "flowed": generator.flow(mean, frame_mask, g=speaker),
    "audio": generator.infer(ids[:1], id_counts[:1], sid=speakers[:1], noise_scale=0, noise_scale_w=0)[0],
    "discriminators": losses.discriminator_loss(real_scores, fake_scores)[0],
    "adversarial": losses.generator_loss(fake_scores)[0],
    "weighted_features": losses.feature_loss(real_features, fake_features),
}
inputs = (ids, id_counts, speakers, spectrogram, frame_counts, durations, real, fake)
torch.save((inputs, results), folder / "results.pt")


def speak(ids, id_counts, scales, speakers):
    noise, length, noise_w = scales[0], scales[1], scales[2]
    return generator.infer(ids, id_counts, speakers, noise, length, noise_w)[0][:, None]


generator.dec.remove_weight_norm()
generator.forward = speak
torch.onnx.export(
    generator,
    (ids[:1], id_counts[:1], torch.tensor([0.667, 1.0, 0.8]), speakers[:1]),
    folder / "piper.onnx",
    dynamo=False,
    opset_version=15,
    input_names=["input", "input_lengths", "scales", "sid"],
    output_names=["output"],
    dynamic_axes={"input": {1: "ids"}, "output": {3: "samples"}},
)
