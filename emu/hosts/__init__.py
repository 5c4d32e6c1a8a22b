"""The routes by which whole programs reach a device."""
