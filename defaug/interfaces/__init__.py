"""What a plugin implements. Only `models` and `evidence` import torch."""
