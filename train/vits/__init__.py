"""The VITS networks, under the parameter names that Piper and phoonnx checkpoints use.

In shapes, `hidden`, `latent` and `speaker` are the Architecture's numbers of channels. A mask is [batch, 1, time], and
a speaker embedding is [batch, speaker, 1], or None in a voice with one speaker.
"""
