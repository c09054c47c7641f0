"""For MkDocs: the site holds only docs/, so a link to another file of the clone becomes text."""

import re


def on_page_markdown(markdown: str, **_: object) -> str:
    return re.sub(r"\[([^\]]+)\]\(\.\./[^)]*\)", r"\1", markdown)
