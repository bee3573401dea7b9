"""What a run hands over: maps, targets, GIS styles and the report."""
