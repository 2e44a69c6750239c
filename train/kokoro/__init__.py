"""Kokoro in torch, as functions of its named weights, so that a fit can change any of them."""
