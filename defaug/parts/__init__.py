"""Which photos show one physical part."""
