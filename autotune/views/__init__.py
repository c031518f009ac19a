"""What users see. Every view makes blocks, which the terminal, Markdown and the page render."""
