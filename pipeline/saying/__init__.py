"""The parts of `voxkiln say`: where its audio goes, and its batches of many files."""
