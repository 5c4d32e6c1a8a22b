"""What lies between a WGP and DRAM."""
