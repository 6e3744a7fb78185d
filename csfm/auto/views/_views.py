"""Which views are built on each kind of encoding."""

from csfm.auto.views._boosting import Boosting
from csfm.auto.views._clusters import Clusters
from csfm.auto.views._graph import Graph, LandmarkGraph, LocalGraph, LocalLandmarkGraph
from csfm.auto.views._kernels import Additive, LandmarkSmooth, Smooth
from csfm.auto.views._linear import Principal, Ridge, Shrunken, Whitened
from csfm.auto.views._trees import Trees
from csfm.auto.views._view import View
from csfm.encoders import EncodingKind

VIEWS: dict[EncodingKind, tuple[type[View], ...]] = {
    "scaled": (Whitened, Shrunken, Smooth, LocalGraph, Clusters),
    "ranks": (Principal, Additive, Graph, Trees, Boosting),
    "flags": (Ridge,),
    "terms": (Ridge, Graph),
    # A text's words can be read back from its point, so these store means of several rows.
    "topics": (Ridge, LandmarkSmooth, LocalLandmarkGraph),
    "embedding": (Ridge, Principal, LandmarkSmooth, LandmarkGraph),
}


def views_of(kind: EncodingKind, is_sparse: bool) -> list[type[View]]:
    if not is_sparse:
        return list(VIEWS[kind])
    # A term is present or not, which leaves no curve to fit. One plane over all terms is enough.
    return [Ridge if view is Additive else view for view in VIEWS[kind] if view is not Shrunken]
