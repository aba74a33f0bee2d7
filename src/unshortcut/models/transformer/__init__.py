"""Hugging Face models, fine-tuned whole or through LoRA."""
