"""Self-contained HTML reports: the blocks that recipes fill, their plots, and the page."""
