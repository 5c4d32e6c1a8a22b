"""An HSA runtime for ROCm's libamdhip64 to stand on. docs/hip.md describes it, and runtime.py lists its parts."""
