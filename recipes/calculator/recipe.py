"""The demo's project, which brings its own tasks."""

from recipes.description import Recipe

RECIPE = Recipe(
    summary="A small model learns to call a calculator. Runs on a CPU.",
    # A task's id is its calculation.
    solve=lambda row: [f"calc({row['id']})", f"Result: {row['answer']}", f"Answer: {row['answer']}"],
    agent="python",
    on_cpu={},
)
