"""Speakers behind the OpenAI speech API. Only `client` and `names` work without the `serve` extra."""
