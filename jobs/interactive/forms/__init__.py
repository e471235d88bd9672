"""The answers to an app's form: their defaults, their limits, and the presets that keep them."""
