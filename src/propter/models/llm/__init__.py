"""Language models that answer a prompt: local Hugging Face models and OpenAI-compatible servers."""
