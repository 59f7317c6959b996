"""Model calls: prompts, budgets, stored replies and transcripts."""
