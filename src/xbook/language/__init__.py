"""English text: sentences, phrases and sentiment."""
