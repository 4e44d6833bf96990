"""What MkDocs calls while it builds the site, to add the pages that no file in docs/ holds."""

from typing import Any

import docstrings
import interface
import options
import repository
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

DEFAULTS = "reference/defaults.md"


def on_config(config: MkDocsConfig) -> None:
    """List the generated pages in the navigation."""
    docstrings.package.cache_clear()  # `mkdocs serve` builds again when the source changes.
    reference = _section(config.nav, "Reference")
    groups = [{group: options.page_of(group)} for group in options.GROUPS]
    _section(reference, "Options").extend([*groups, {"backtest, calibration": DEFAULTS}])
    _section(reference, "Python").extend({title: _python_path(title)} for title in interface.TOPICS)


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Add the README as the home page, the reference, and each file that the manual links to."""
    pages = {options.page_of(group): options.group_page(group) for group in options.GROUPS}
    pages |= {DEFAULTS: options.defaults_page(), "reference/commands.md": interface.commands_page()}
    pages |= {_python_path(title): text for title, text in interface.python_pages().items()}
    pages["index.md"] = repository.page("README.md")

    waiting = ["README.md", *(f"docs/{file.src_uri}" for file in files.documentation_pages())]
    while waiting:
        source = waiting.pop()
        for path in repository.linked((docstrings.ROOT / source).read_text("utf-8"), source):
            if repository.in_site(path) not in pages:
                pages[repository.in_site(path)] = repository.page(path)
                if path.endswith(".md"):
                    waiting.append(path)
    for path, text in pages.items():
        files.append(File.generated(config, path, content=text))


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Point the links that leave docs/ at those pages."""
    if page.file.generated_by:
        return markdown
    return repository.relinked(markdown, f"docs/{page.file.src_uri}")


def _section(entries: Any, title: str) -> list[Any]:
    return next(entry[title] for entry in entries if title in entry)


def _python_path(title: str) -> str:
    return f"reference/python/{title.lower().replace(' ', '_')}.md"
