"""MkDocs hooks that add two files from outside docs/ to the manual: the changelog and the logo."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

REPOSITORY = Path(__file__).parents[2]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the portal's logo."""
    logo = REPOSITORY / "static/logo.svg"
    files.append(File.generated(config, "logo.svg", abs_src_path=str(logo)))
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Fill the changelog's page from CHANGELOG.md, whose links start at the repository's root."""
    if page.file.src_uri != "changelog.md":
        return markdown
    changelog = (REPOSITORY / "CHANGELOG.md").read_text(encoding="utf-8")
    return changelog.replace("](docs/", "](")
