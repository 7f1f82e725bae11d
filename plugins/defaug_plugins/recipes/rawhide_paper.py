"""The rawhide paper's method and study, with its published settings."""

from defaug import Claim, Data, Generator, Recipe, Split, Study
from defaug_plugins.classifiers import LeNet
from defaug_plugins.generators import DCGAN, WGANGP, ResBHAMDCGAN
from defaug_plugins.metrics import FID, SSIM, InceptionScore

SAMPLES = 2000
"""The paper adds 4,000 images to two classes."""


def rawhide_recipe() -> Recipe:
    """The rawhide paper's method: ResB-HAM-DCGAN at 512 px, then LeNet."""
    return Recipe(
        data=Data(size=512),
        split=Split(val=0.1, test=0.2),
        expand=[ResBHAMDCGAN(preset="paper", samples=SAMPLES)],
        classifier=LeNet(
            epochs=50, batch_size=32, weight_decay=0, schedule="constant", balanced=False
        ),
        metrics=[InceptionScore(), FID(), SSIM()],
        estimate=True,
    )


def rawhide_study() -> Study:
    """The rawhide paper's three GANs (Table 4), its ablation (Table 5) and LeNet on each set."""
    method = rawhide_recipe()

    def using(generator: Generator) -> Recipe:
        return method.replace(expand=[generator.replace(samples=SAMPLES)])

    def images_of(generator: Generator) -> Recipe:
        return using(generator).replace(classifier=None)

    one_rate = ResBHAMDCGAN(preset="paper", learning_rate=2e-4, critic_learning_rate=2e-4)
    without_loss = one_rate.replace(loss="bce", critic_steps=1, betas=(0.5, 0.999))
    recipes = {
        "real-only": method.replace(expand=[], metrics=[]),
        "dcgan": using(DCGAN(preset="paper")),
        "wgan-gp": using(WGANGP(preset="paper")),
        "resb-ham-dcgan": method,
        "ablation-1-plain": images_of(without_loss.replace(residual=False, attention=False)),
        "ablation-2-residual": images_of(without_loss.replace(attention=False)),
        "ablation-3-attention": images_of(without_loss),
        "ablation-4-loss": images_of(one_rate),
    }
    claims = [
        Claim("resb-ham-dcgan", "real-only", "Do ResB-HAM's images help?"),
        Claim("resb-ham-dcgan", "dcgan", "Do they help more than DCGAN's?"),
        Claim("resb-ham-dcgan", "wgan-gp", "Do they help more than WGAN-GP's?"),
    ]
    return Study(recipes, "The rawhide paper", claims, repeats=3)
