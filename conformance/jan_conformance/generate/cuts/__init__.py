"""Long text of wide characters, through everything that carries text."""
