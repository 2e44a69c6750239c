"""Stages that join several folders, or that every family shares."""
