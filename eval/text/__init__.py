"""Test sentences, and how a transcript is compared with one."""
