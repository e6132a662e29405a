"""The sessions and rollouts that the server drives, and what each page has seen of them."""
