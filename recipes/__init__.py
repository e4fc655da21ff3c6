"""Ready projects: a folder of data and templates per recipe."""
