"""Makes the `Viewer` for an API request."""

from jobs.active.access.viewer import Viewer
from jobs.clusters.status import data_age
from jobs.pages.responses import UserRequest


def watching_viewer(request: UserRequest) -> Viewer:
    """Return the request's viewer, and mark their clusters as watched to speed up polls."""
    viewer = Viewer(request.user)
    data_age.watch(viewer.clusters.values(), viewer.statuses)
    return viewer
