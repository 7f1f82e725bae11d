"""An option of the generators whose models carry photos."""

from typing import Annotated

from pydantic import Field

MostPhotos = Annotated[
    int,
    Field(ge=1, le=1024, description="The most photos kept of each class, spread over its parts."),
]
