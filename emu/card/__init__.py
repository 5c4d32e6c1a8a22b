"""What needs a real card: live capture, discovery, repeats."""
