"""Models, one file a method. A network's file holds only its architecture."""
