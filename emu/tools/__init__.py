"""What users ask of a launch or a capture."""
