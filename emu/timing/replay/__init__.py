"""Timing the waves of a capture again."""
