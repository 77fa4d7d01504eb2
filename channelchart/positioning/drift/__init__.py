"""Estimates how the hardware has drifted since training: its gains, its phases and its poses."""
