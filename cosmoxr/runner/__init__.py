"""Running a recipe: from its fits to tasks, and from their results to a store."""
