"""Makes the `Viewer` for an API request."""

from jobs.active.access.viewer import Viewer
from jobs.clusters.status import data_age
from jobs.pages.responses import UserRequest


def watching(request: UserRequest) -> Viewer:
    viewer = Viewer(request.user)
    data_age.watch(viewer.clusters.values(), viewer.statuses)
    return viewer
