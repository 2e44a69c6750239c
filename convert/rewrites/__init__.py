"""One named rewrite a file, beside the arithmetic that some of them share."""
