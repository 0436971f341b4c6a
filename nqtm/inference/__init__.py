"""From raw texts to topics with a stored model. A registered model carries a copy of this package."""

# The distributions that this package imports.
REQUIREMENTS = ("ftfy", "icu4py", "numpy", "polars", "safetensors", "scipy", "threadpoolctl")
