"""The labeling page of ``csfm label``. It works through ``Labeler``'s public methods alone."""

from csfm.page._document import Cell, Document
from csfm.page._server import listen, serve
from csfm.page._session import Session

__all__ = ["Cell", "Document", "Session", "listen", "serve"]
