"""Recognising secrets in text, and hiding them."""
