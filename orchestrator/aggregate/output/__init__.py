"""Sections to files: CSV, Markdown, LaTeX, HTML and the terminal."""
