"""The options of the one training loop. They need no torch."""

from typing import Literal

from pydantic import Field

from defaug.interfaces.component import Learner


class Loop(Learner):
    steps: int = Field(400, ge=1, description="Updates, whatever the size of the training set.")
    epochs: int | None = Field(
        None, ge=1, description="Passes over the training set. When given, it replaces `steps`."
    )
    batch_size: int = Field(32, ge=2, description="Images in each update.")
    learning_rate: float = Field(1e-3, gt=0, description="AdamW's highest learning rate.")
    weight_decay: float = Field(0.01, ge=0, description="AdamW's weight decay.")
    schedule: Literal["cosine", "constant"] = Field(
        "cosine", description="`cosine` warms up over a tenth of the steps, then decays to zero."
    )
    balanced: bool = Field(True, description="Draw every class equally often.")
    keep: Literal["last", "best"] = Field(
        "last", description="The last weights, or those with the lowest validation loss."
    )
