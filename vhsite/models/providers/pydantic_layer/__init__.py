"""Every provider but Anthropic, through the model layer of pydantic-ai, without its agent and without its retries."""
