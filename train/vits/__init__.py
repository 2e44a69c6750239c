"""The VITS networks, under the parameter names that Piper and phoonnx checkpoints use."""
