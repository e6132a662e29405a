"""The Python API, on which the terminal and the page are built."""
