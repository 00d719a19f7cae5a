from plot.example_store import store  # noqa: F401
