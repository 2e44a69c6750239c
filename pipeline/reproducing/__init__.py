"""Building a bundle again from its manifest, and comparing the two."""
