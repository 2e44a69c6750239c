"""The kinds of file that a recording's text comes in, and what in them is spoken. `script.py` makes words of them."""
