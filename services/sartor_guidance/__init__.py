"""ClothDiffusion and HumanDiffusion: their score distillation gradients, and their training."""
