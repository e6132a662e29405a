"""Wording and panel state, in English and Chinese, for every interface."""
