"""The self-contained HTML page, and the tables and figures for a paper."""

TEMPLATES = "workflow/report"

PAGE, CLAIM, CELL = "page.html.jinja", "claim.html.jinja", "cell.html.jinja"
STYLES = ("claim.css", "page.css")

ASSETS = tuple(f"{TEMPLATES}/{name}" for name in (PAGE, CLAIM, *STYLES))
"""What the page is made from."""
