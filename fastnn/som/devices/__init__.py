"""The devices that a map can run on: the CPU and an NVIDIA GPU, behind one interface."""
