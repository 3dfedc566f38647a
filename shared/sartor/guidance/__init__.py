"""What the diffusion priors are shown and asked, alike in training and in reconstruction."""
