"""Supertonic 3: the dynamic graphs for a CPU, or static buckets for Axera's Pulsar2 compiler."""
