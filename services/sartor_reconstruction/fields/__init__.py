"""Values over space or over a mesh, as parameters to optimise."""
