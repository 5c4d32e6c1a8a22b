"""What observes the model: stall causes, events and the capture's sidecar."""
