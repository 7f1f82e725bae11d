"""For plugin authors: a conformance suite, and small image sets for their own tests."""

from defaug.testing.conformance import ConformanceError, check_plugin
from defaug.testing.images import images_from

__all__ = ["ConformanceError", "check_plugin", "images_from"]
