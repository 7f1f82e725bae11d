"""Invented defects, drawn on good parts."""

from defaug_plugins.generators.procedural.options import Procedural

__all__ = ["Procedural"]
