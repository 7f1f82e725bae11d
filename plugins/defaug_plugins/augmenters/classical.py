"""The `classical` plugin's options."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, JsonValue, field_validator
from pydantic_core import to_jsonable_python

from defaug import Augmenter, ImageSpec, InputError, Setup, Transform

if TYPE_CHECKING:
    from defaug import Images


def _chance(value: Any) -> Any:
    # Read as 1, `true` would flip every image and so add no variety.
    return 0.5 if value is True else value


def _entry(value: Any) -> Any:
    entry = {"use": value} if isinstance(value, str) else value
    if not isinstance(entry, dict) or not isinstance(entry.get("use"), str):
        raise ValueError("give a name, or a mapping such as {use: RandomSharpness, p: 0.5}.")
    return to_jsonable_python(entry)  # tuples become lists, as they are when read from YAML


Chance = Annotated[
    float, Field(ge=0, le=1), BeforeValidator(_chance, json_schema_input_type=float | bool)
]
Gain = Annotated[float, Field(gt=0, le=10)]
KorniaEntry = Annotated[
    dict[str, JsonValue], BeforeValidator(_entry, json_schema_input_type=str | dict[str, Any])
]


class Classical(Augmenter):
    """Flips, shifts, rotation, brightness, noise and any other Kornia augmentation.

    Each image gets its own draw of each, in this order: the `kornia` list, one warp for flips,
    rotation and shift, then brightness and noise. Masks and boxes follow the geometry.
    """

    name: ClassVar[str] = "classical"
    expand_only: ClassVar[tuple[str, ...]] = ("copies",)

    copies: int = Field(
        4, ge=1, le=10_000, description="Under `expand`, the images to add for each row."
    )
    horizontal_flip: Chance = Field(
        0.5, description="The chance of swapping left and right. `true` is 0.5 and `false` is 0."
    )
    vertical_flip: Chance = Field(
        0.5, description="The chance of swapping top and bottom. `true` is 0.5 and `false` is 0."
    )
    shift: int = Field(
        7, ge=0, description="The largest shift along each axis, in pixels at the working size."
    )
    rotation: float = Field(
        0.0, ge=0, le=180, description="The largest angle either way, in degrees. 180 is any angle."
    )
    brightness: tuple[Gain, Gain] = Field(
        (0.8, 1.2), description="The range of the factor that multiplies an image. [1, 1] is off."
    )
    noise: float = Field(
        0.0, ge=0, le=1, description="The standard deviation of Gaussian noise, where white is 1."
    )
    kornia: tuple[KorniaEntry, ...] = Field(
        (),
        description="More 2D augmentations from kornia.augmentation, each a name or a mapping "
        "with its arguments: {use: RandomGaussianBlur, kernel_size: 3, sigma: [0.1, 1]}.",
    )

    @field_validator("brightness")
    @classmethod
    def _ascends(cls, gains: tuple[float, float]) -> tuple[float, float]:
        if gains[0] > gains[1]:
            raise ValueError("the lower factor must come first.")
        return gains

    def check(self, setup: Setup) -> None:
        from defaug_plugins.augmenters.named import rehearse

        spec = setup.train.spec
        if self.shift >= min(spec.size):
            raise InputError(
                f"classical: a shift of {self.shift} px can move all of a {spec.height} × "
                f"{spec.width} image out of view. Lower `shift`."
            )
        for entry in self.kornia:
            rehearse(entry, spec)

    def choose(self, images: Images) -> list[int]:
        return [index for index in range(len(images)) for _ in range(self.copies)]

    def build(self, spec: ImageSpec) -> Transform:
        from defaug_plugins.augmenters.transform import ClassicalTransform

        return ClassicalTransform(self)
