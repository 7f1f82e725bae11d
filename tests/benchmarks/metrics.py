"""The image metrics beside torch-fidelity and scikit-image, on real photos dealt into two sets."""

import click
import torch
import torch_fidelity
from skimage.metrics import structural_similarity
from timing import seconds, side_by_side

from defaug import Context, Evidence, load_images
from defaug.runtime.progress import console
from defaug_plugins import FID, KID, SSIM, InceptionScore, PrecisionRecall
from defaug_plugins.metrics.networks import load_network

PAIRS_TIMED = 500


def evidence(real, generated):
    return Evidence(real, generated, real.with_rows([]), Context())


def feature_metrics(real, generated, features):
    class Extractor(torch_fidelity.FeatureExtractorBase):
        def __init__(self, name, features_list, **_):
            super().__init__(name, features_list)
            self.network = load_network(features, None).eval()

        def forward(self, pixels):
            outputs = dict(zip(("vectors", "logits"), self.network(pixels / 255), strict=True))
            return tuple(outputs[name] for name in self.features_list)

        get_provided_features_list = staticmethod(lambda: ("vectors", "logits"))
        get_default_feature_layer_for_metric = staticmethod(
            lambda metric: "logits" if metric == "isc" else "vectors"
        )
        can_be_compiled = staticmethod(lambda: False)

    class Pixels(torch.utils.data.Dataset):
        def __init__(self, images):
            self.pixels = (255 * images.batch().pixels).round().byte().expand(-1, 3, -1, -1)

        def __len__(self):
            return len(self.pixels)

        def __getitem__(self, index):
            return self.pixels[index]

    def theirs():
        found["theirs"] = torch_fidelity.calculate_metrics(
            input1=Pixels(generated),
            input2=Pixels(real),
            feature_extractor=name,
            kid_subset_size=min(1000, len(real)),
            cuda=torch.cuda.is_available(),
            verbose=False,
            **dict.fromkeys(("isc", "fid", "kid", "prc"), True),
        )

    def ours():
        shared, kinds = evidence(real, generated), (InceptionScore, FID, KID, PrecisionRecall)
        scores = [kind(features=features).measure(shared).values for kind in kinds]
        found["ours"] = [next(iter(values.items())) for values in scores]

    found = {}
    torch_fidelity.register_feature_extractor(name := f"same-{len(real)}", Extractor)
    side_by_side(f"IS, FID, KID and precision-recall, {2 * len(real)} images", theirs, ours, 1, 0)
    print(found)


def ssim(real, generated):
    """scikit-image is timed on a few pairs, and scaled to all that it would have to compare."""
    first, second = (
        images.batch(range(PAIRS_TIMED // 10)).pixels[:, 0].numpy() for images in (real, generated)
    )
    settings = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 1}
    some = seconds(
        lambda: [structural_similarity(a, b, **settings) for a in first[:10] for b in second]
    )
    pairs = int((real.labels.bincount() * generated.labels.bincount()).sum())
    theirs, ours = (
        some / PAIRS_TIMED * pairs,
        seconds(lambda: SSIM().measure(evidence(real, generated))),
    )
    print(f"SSIM, {pairs} pairs: {theirs:.1f} s beside defaug's {ours:.1f} s, {theirs / ours:.1f}x")


@click.command(help=__doc__)
@click.argument("photos")
@click.argument("counts", nargs=-1, type=int)
@click.option("--features", default="resnet18.a1_in1k")
def main(photos, counts, features):
    console.quiet = True
    images = load_images(photos, size=128, find_parts=False)
    order = torch.randperm(len(images), generator=torch.Generator().manual_seed(0)).tolist()
    SSIM().measure(evidence(images.take(order[:20]), images.take(order[20:40])))  # to warm up
    for count in counts or (200, 2000):
        real, generated = (images.take(order[side:count:2]) for side in (0, 1))
        ssim(real, generated)
        feature_metrics(real, generated, features)


if __name__ == "__main__":
    main()
