"""The gear paper's method and study, with its published settings."""

from typing import Any

from defaug import Claim, Data, Recipe, Study
from defaug_plugins.augmenters import Classical, Oversample
from defaug_plugins.classifiers import VGG11, VGG16, LightVGG
from defaug_plugins.generators import DCGAN
from defaug_plugins.metrics import SSIM, Copying, InceptionScore

_TRAINING: dict[str, Any] = {
    "epochs": 50,
    "weight_decay": 0,
    "schedule": "constant",
    "balanced": False,
}


def gear_recipe() -> Recipe:
    """The gear paper's method: a DCGAN for each photo, five transforms and the light VGG."""
    return Recipe(
        data=Data(size=224),
        expand=[
            Oversample(to=200, per="image"),
            # Each of these has 81 million weights, and there is one for every photo.
            DCGAN(preset="gear-paper", samples=90, keep_weights=False),
            Classical(copies=4, shift=7, rotation=180, brightness=(1, 1.2), noise=0.05),
        ],
        classifier=LightVGG(learning_rate=1e-4, batch_size=16, **_TRAINING),
        metrics=[InceptionScore(features="judge"), SSIM(), Copying()],
        estimate=True,
    )


def gear_study() -> Study:
    """The gear paper's Tables 5, 6, 8 and 9, and its test of oversampling."""
    method = gear_recipe()
    oversample, gan, classical = method.expand
    # 200 rows in batches of 8 make 25 steps an epoch, so these epochs are the method's 1,000 steps.
    equal_epochs = gan.replace(epochs=40)

    def rival(classifier: type[VGG11 | VGG16]) -> Recipe:
        network = classifier(learning_rate=5e-5, batch_size=8, **_TRAINING)
        return method.replace(
            expand=[oversample, equal_epochs, classical], classifier=network, metrics=[]
        )

    recipes = {
        "without-gan": method.replace(expand=[classical], metrics=[]).set(
            {"classifier.learning_rate": 3e-4}
        ),
        "with-gan": method.replace(expand=[oversample, equal_epochs, classical]),
        "without-oversampling": method.replace(expand=[equal_epochs, classical]),
        "gan-per-class": method.replace(
            expand=[Oversample(to=200), equal_epochs.replace(per="class"), classical]
        ),
        "vgg11": rival(VGG11),
        "vgg16": rival(VGG16),
    }
    claims = [
        Claim("with-gan", "without-gan", "Does the GAN help?"),
        Claim("with-gan", "without-oversampling", "Does oversampling help, at equal epochs?"),
        Claim(
            "with-gan", "gan-per-class", "Is a GAN for each photo better than one for each class?"
        ),
        Claim("with-gan", "vgg11", "Does the light VGG beat VGG11?"),
        Claim("with-gan", "vgg16", "Does the light VGG beat VGG16?"),
    ]
    return Study(recipes, "The gear paper", claims, repeats=3)
