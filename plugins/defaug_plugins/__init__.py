"""defaug's built-in plugins. They use the public API alone, as any other package would."""

from collections.abc import Callable
from pathlib import Path

from defaug import Adviser, Component, Recipe, Study, hookimpl
from defaug_plugins.augmenters import Classical, Oversample
from defaug_plugins.classifiers import VGG11, VGG16, LeNet, LightVGG, Locator, Probe, Timm
from defaug_plugins.generators import (
    DCGAN,
    GAN,
    WGANGP,
    FewshotGAN,
    PatchSynthesis,
    Procedural,
    ResBHAMDCGAN,
    Transplant,
)
from defaug_plugins.metrics import (
    FID,
    KID,
    SSIM,
    Classification,
    Copying,
    InceptionScore,
    PrecisionRecall,
)
from defaug_plugins.recipes import synthesize
from defaug_plugins.recipes.auto import advise, auto
from defaug_plugins.recipes.gear_paper import gear_recipe, gear_study
from defaug_plugins.recipes.rawhide_paper import rawhide_recipe, rawhide_study
from defaug_plugins.recipes.starters import baseline, quickstart

__all__ = [
    "DCGAN",
    "FID",
    "GAN",
    "KID",
    "SSIM",
    "VGG11",
    "VGG16",
    "WGANGP",
    "Classical",
    "Classification",
    "Copying",
    "FewshotGAN",
    "InceptionScore",
    "LeNet",
    "LightVGG",
    "Locator",
    "Oversample",
    "PatchSynthesis",
    "PrecisionRecall",
    "Probe",
    "Procedural",
    "ResBHAMDCGAN",
    "Timm",
    "Transplant",
    "gear_study",
    "rawhide_study",
]


@hookimpl
def defaug_components() -> list[type[Component]]:
    return [
        *(DCGAN, WGANGP, ResBHAMDCGAN, FewshotGAN, Transplant, PatchSynthesis, Procedural),
        *(Oversample, Classical),
        *(LeNet, LightVGG, VGG11, VGG16, Timm, Probe, Locator),
        *(Classification, InceptionScore, FID, KID, PrecisionRecall, SSIM, Copying),
    ]


@hookimpl
def defaug_recipes() -> dict[str, Callable[[], Recipe]]:
    return {
        "quickstart": quickstart,
        "auto": auto,
        "synthesize": synthesize.synthesize,
        "baseline": baseline,
        "gear-paper": gear_recipe,
        "rawhide-paper": rawhide_recipe,
    }


@hookimpl
def defaug_advisers() -> dict[str, Adviser]:
    return {"auto": advise, "synthesize": synthesize.advise}


@hookimpl
def defaug_studies() -> dict[str, Callable[[], Study]]:
    return {"gear-paper": gear_study, "rawhide-paper": rawhide_study}


@hookimpl
def defaug_samples() -> dict[str, Callable[[Path], None]]:
    return {"gears": _gears}


def _gears(folder: Path) -> None:
    from defaug_plugins.recipes.gears import render_gears

    render_gears(folder)
