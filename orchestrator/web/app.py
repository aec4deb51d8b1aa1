"""Assembles the web application."""

from pathlib import Path

from fastapi import FastAPI
from starlette.staticfiles import StaticFiles

from orchestrator import __version__
from orchestrator.web.failures import explain_failures
from orchestrator.web.guard import Guard
from orchestrator.web.routes import (
    actions,
    api,
    compare,
    downloads,
    farm,
    metrics,
    queue,
    queue_api,
    runs,
    sign_in,
    submissions,
)
from orchestrator.web.schemas import with_published_names
from orchestrator.web.site import Site

_LARGEST_SUBMISSION = 48 << 20  # It lists every file.


def create_app(site: Site) -> FastAPI:
    app = FastAPI(
        title="orchestrate",
        version=__version__,
        # These pages would load their scripts from the internet.
        docs_url=None,
        redoc_url=None,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    app.state.site = site
    for module in (api, actions):
        app.include_router(module.router, prefix="/api")
    for module in (farm, runs, compare, downloads, metrics, sign_in):
        app.include_router(module.router, include_in_schema=False)
    largest_bodies = {}
    if site.service:
        for module in (queue_api, submissions):
            app.include_router(module.router, prefix="/api")
        app.include_router(queue.router, include_in_schema=False)
        largest_bodies["/api/submissions"] = _LARGEST_SUBMISSION
        largest_bodies["/api/uploads"] = site.service.limits.upload_bytes
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    explain_failures(app)
    app.add_middleware(Guard, access=site.access, largest_bodies=largest_bodies)
    app.openapi_schema = with_published_names(app.openapi())
    return app
