"""Models described by a Hugging Face `config.json`."""
