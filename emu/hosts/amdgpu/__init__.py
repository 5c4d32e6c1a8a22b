"""A card for Vulkan programs: we stand in for the amdgpu kernel driver, under the real RADV."""
