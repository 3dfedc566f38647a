"""Triangle-mesh operations that know nothing of bodies or garments."""
