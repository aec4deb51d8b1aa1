"""Exchanges the token for a cookie, which lets a browser view pages and download."""

import re
from urllib.parse import parse_qs

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from orchestrator.store.queue.audit import record_action
from orchestrator.store.queue.tokens import cookie_for
from orchestrator.web.access import COOKIE
from orchestrator.web.guard import SIGN_IN, SIGN_OUT
from orchestrator.web.rendering import page
from orchestrator.web.site import ThisSite

router = APIRouter()

_COOKIE_SECONDS = 365 * 86400  # A wall display should not have to sign in again.


@router.get(SIGN_IN)
def form(request: Request) -> Response:
    return page(request, "sign_in", is_refused=False)


@router.post(SIGN_IN)
async def sign_in(request: Request, site: ThisSite, next: str = "/") -> Response:
    fields = parse_qs((await request.body()).decode(errors="replace"))
    token = fields.get("token", [""])[0].strip()
    if not (holder := site.access.holder_of(token, request)):
        return page(request, "sign_in", status=401, is_refused=True)
    if site.service:
        await run_in_threadpool(record_action, site.service.database, holder.name, "sign in")
    is_own_page = re.fullmatch(r"/[\w?][^\\\s]*", next)
    response = RedirectResponse(next if is_own_page else "/", 303)
    is_secure = request.scope["scheme"] == "https"
    response.set_cookie(COOKIE, cookie_for(token), _COOKIE_SECONDS, httponly=True, secure=is_secure)
    return response


@router.post(SIGN_OUT)
def sign_out() -> Response:
    response = RedirectResponse(SIGN_IN, 303)
    response.delete_cookie(COOKIE)
    return response
