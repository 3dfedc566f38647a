"""Try-on, animation, and files for other tools."""
