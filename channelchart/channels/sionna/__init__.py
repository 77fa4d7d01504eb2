"""Sionna RT, the ray tracer, run in a process of its own."""

from channelchart.channels.sionna.generator import Sionna

__all__ = ["Sionna"]
