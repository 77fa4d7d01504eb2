"""Brings an `auto` model up to date from new CSI, in its old frame: `fit --start-from`."""
