"""Each file holds one named rewrite, or arithmetic that several rewrites share."""
