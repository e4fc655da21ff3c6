"""Ready projects. A recipe is a folder with a recipe.py and a project/, and a name in NAMES."""

NAMES = ("calculator", "gsm8k", "math", "mbpp", "2048")
