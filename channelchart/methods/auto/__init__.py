"""The default method: positions in metres from whatever the measurements hold, with no tuning."""
