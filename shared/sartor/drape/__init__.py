"""The cloth solver: garments settle under gravity on the body and on one another."""
