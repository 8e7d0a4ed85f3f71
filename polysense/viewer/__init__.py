"""An episode as one self-contained web page."""

from polysense.viewer.page import write_page

__all__ = ["write_page"]
