"""`sartor train cloth-diffusion` and `human-diffusion`."""
