"""What a bundle is, and readers for the files in one."""
