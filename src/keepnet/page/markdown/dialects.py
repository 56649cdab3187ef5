"""The ways in which one renderer's Markdown differs from another's."""

from enum import StrEnum
from typing import NamedTuple


class Flavor(StrEnum):
    GITHUB = "github"
    MKDOCS = "mkdocs"
    MDBOOK = "mdbook"
    DOCUSAURUS = "docusaurus"


class Dialect(NamedTuple):
    """A flavor, with what a project's configuration changes in it."""

    flavor: Flavor = Flavor.GITHUB
    is_mdx: bool = False
    links_bare_urls: bool = True
    has_explicit_ids: bool = True
    has_unknown_anchors: bool = False  # a plugin makes some, or its slugs are not ours
    has_unknown_references: bool = False  # a plugin defines some
    has_directives: bool = False  # as in MyST, where a fence such as ```{note} holds Markdown
    has_jupyter_anchors: bool = False
    # These are for MkDocs.
    has_unicode_slugs: bool = False
    has_tab_anchors: bool = False
    separator: str = "-"


GITHUB = Dialect()
