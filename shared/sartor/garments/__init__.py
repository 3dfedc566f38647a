"""The parametric garment model."""
