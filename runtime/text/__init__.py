"""Text front ends, shared by training and speaking."""
