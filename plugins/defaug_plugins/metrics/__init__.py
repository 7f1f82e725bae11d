"""The built-in metrics. The modules imported here load torch only inside their methods."""

from defaug_plugins.metrics.classification import Classification
from defaug_plugins.metrics.feature_metrics import FID, KID, InceptionScore, PrecisionRecall
from defaug_plugins.metrics.pixel_metrics import SSIM, Copying

__all__ = ["FID", "KID", "SSIM", "Classification", "Copying", "InceptionScore", "PrecisionRecall"]
