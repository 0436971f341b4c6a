"""From a corpus to a saved model: sentence embeddings, an earlier model as the start, and the model's files."""
