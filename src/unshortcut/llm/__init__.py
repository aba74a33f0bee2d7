"""The only code that imports openai: the client, its cache and budget, and the prompts."""
