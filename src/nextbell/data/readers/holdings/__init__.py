"""Reading a broker's statement into positions and cash."""
