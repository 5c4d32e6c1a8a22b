"""A WGP's units, a file for each."""
