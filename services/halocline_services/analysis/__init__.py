"""`halocline analyze`: files through the live system's stages, and what came of it."""
