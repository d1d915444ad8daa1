"""Markdown tables, printed a row at a time."""


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def row(*cells):
    texts = (
        number(c) if isinstance(c, float) else "" if c is None else str(c)
        for c in cells
    )
    print("|", " | ".join(text.replace("|", r"\|") for text in texts), "|", flush=True)


def start(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def speedup(ours, theirs):
    """Their time over ours, for two outcomes; a lower bound if theirs was cut short."""
    if not ours.finished or theirs.error:
        return None
    return "> " * theirs.timed_out + number(theirs.seconds / ours.seconds)
