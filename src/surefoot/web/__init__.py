"""The workbench page and its API."""

from pathlib import Path

STATIC = Path(__file__).with_name("static")
"""Where `npm run build` in `ui/` puts the page."""
