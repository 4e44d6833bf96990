"""Figures, HTML pages and LaTeX tables."""
