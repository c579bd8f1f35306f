"""Shows judged runs as text, JSON, JUnit or HTML, and compares them."""
