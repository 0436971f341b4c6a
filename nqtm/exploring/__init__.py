"""Questions about the stored texts and their topics: by column, by meaning, and as a table to take away."""
