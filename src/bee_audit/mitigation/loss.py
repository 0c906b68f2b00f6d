"""BEE's spuriousness-aware regulariser, for a PyTorch training loop."""

from collections.abc import Sequence

import torch

from bee_audit.arrays import Floats
from bee_audit.mitigation.penalties import PAPER_STRENGTH


class Regulariser(torch.nn.Module):
    """Penalizes flagged concepts for favoring any class. Add its value to your loss.

    Call it with your model's logits for the concepts, [concepts, classes]: `model(concepts)` for a text model, or
    `vectors @ layer.weight.T` for a linear layer on the run's encoder.
    """

    vectors: torch.Tensor

    def __init__(self, concepts: Sequence[str], vectors: Floats) -> None:
        super().__init__()
        self.concepts, self.strength = list(concepts), PAPER_STRENGTH
        self.register_buffer("vectors", torch.tensor(vectors, dtype=torch.float32))

    def forward(self, logits: torch.Tensor) -> torch.Tensor:
        return self.strength * (logits - logits.mean(dim=-1, keepdim=True).detach()).square().mean()
