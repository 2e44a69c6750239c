"""The web page of a bundle for WebGPU."""
