"""Models that score one clip. Each has a `description` that changes whenever its scores could."""
