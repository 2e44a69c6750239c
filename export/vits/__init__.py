"""Piper-style VITS voices."""
