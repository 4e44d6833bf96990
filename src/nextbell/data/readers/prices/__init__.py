"""Reading files of prices into clean bars."""
