"""The reference, generated from docstrings, annotations and argument parsers."""

import functools

from manual.reference import commands, interfaces, job_classes, job_folder, settings, spec_classes, tasks
from manual.reference.entries import Page


@functools.cache
def chapters() -> dict[str, list[Page]]:
    return {
        "Jobs": job_classes.pages(),
        "Specs": spec_classes.pages(),
        "Setups": [interfaces.recipe_page(), settings.page(), job_folder.page()],
        "Commands": commands.pages(),
        "Config files": tasks.pages(),
        "Python": interfaces.pages(),
    }


def pages() -> list[Page]:
    return [page for chapter in chapters().values() for page in chapter]


def index_text() -> str:
    lines = ["# Reference", "", "These pages are generated from the code. [Concepts](../concepts.md) has the terms."]
    for title, chapter in chapters().items():
        lines += ["", f"## {title}", "", "| Page | Entries |", "|---|---|"]
        for page in chapter:
            links = [f"[{entry.title}]({page.name}.md#{entry.anchor})" for entry in page.entries()]
            lines.append(f"| **[{page.title}]({page.name}.md)** | {', '.join(links)} |")
    return "\n".join(["---", "search: {exclude: true}", "---", *lines, ""])
