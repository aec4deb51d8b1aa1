"""Answers errors with pages for people, and with JSON for programs."""

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from orchestrator import SCHEMA_VERSION
from orchestrator.errors import InputError, OrchestratorError, RunError
from orchestrator.store.status import RunStatus
from orchestrator.web.rendering import page


def explain_failures(app: FastAPI) -> None:
    for kind in (OrchestratorError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _explain)


def failure_document(error: str) -> dict[str, object]:
    return {"schema_version": SCHEMA_VERSION, "status": RunStatus.FAILED, "error": error}


def failure_response(error: OrchestratorError, status: int) -> JSONResponse:
    """Return an error with the exit status that a command gives for it."""
    return JSONResponse({**failure_document(str(error)), "exit_status": error.exit_status}, status)


def is_for_a_program(request: Request) -> bool:
    return str(request.scope["path"]).startswith(("/api/", "/metrics", "/openapi.json"))


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        status = 422
        text = "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors()[:10])
    elif isinstance(error, HTTPException):
        status, text = error.status_code, error.detail
    else:
        # After validation, an InputError can only mean that the requested name is unknown.
        status, text = 404 if isinstance(error, InputError) else 503, str(error)
    if is_for_a_program(request):
        if isinstance(error, OrchestratorError) and request.app.state.site.service:
            return failure_response(error, 409 if isinstance(error, RunError) else status)
        return JSONResponse(failure_document(text), status)
    return page(request, "failure", status=status, text=text)
