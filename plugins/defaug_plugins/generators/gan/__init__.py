"""The training loop, losses and networks that all GANs share."""
