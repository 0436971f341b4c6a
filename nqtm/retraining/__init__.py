"""The stages of one pass from the store to the registry. Each is a plain function that knows nothing of Prefect."""
