"""The grid, and reading and writing GIS files."""
