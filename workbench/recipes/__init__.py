"""Makes a project from a recipe: `catalog.recipes()` lists them, and `making.create` makes one."""
