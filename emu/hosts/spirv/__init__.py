"""One Vulkan shader, with no host program: RADV compiles and sets it up, and the launch is then ours."""
