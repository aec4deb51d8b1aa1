"""Renders the templates. Everything is escaped, and nothing is marked as safe."""

import time
from urllib.parse import quote, urlencode

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse

from orchestrator import __version__
from orchestrator.ratios import NO_DIFFERENCE
from orchestrator.spec.job.dimensions import spell_sizes
from orchestrator.store.accuracy import spell_accuracy, spell_gate
from orchestrator.store.comparisons import latency_ratio, spell_interval
from orchestrator.store.documents import reference_name
from orchestrator.store.status import UNFINISHED
from orchestrator.store.summaries.conditions import OUT_OF_SERVICE
from orchestrator.web import charts, words
from orchestrator.web.evidence import FOOTPRINT
from orchestrator.web.histograms import histograms
from orchestrator.web.listing import STATUSES


def render(template: str, **context: object) -> str:
    return _ENVIRONMENT.get_template(f"{template}.html").render(now=time.time(), **context)


def page(request: Request, template: str, *, status: int = 200, **context: object) -> HTMLResponse:
    def with_query(**changes: object) -> str:
        merged = {**request.query_params, **changes}
        return "?" + urlencode({name: value for name, value in merged.items() if value})

    site = request.app.state.site
    context |= {
        "can_act": site.access.has_tokens,
        "has_a_queue": site.service is not None,
        "visitor": site.service and site.service.access.visitor(request),
    }
    text = render(template, with_query=with_query, is_report=False, **context)
    return HTMLResponse(text, status)


def compile_templates() -> None:
    for name in _ENVIRONMENT.list_templates(["html"]):
        _ENVIRONMENT.get_template(name)


def _url(*segments: object) -> str:
    return "".join(f"/{quote(str(segment), safe='')}" for segment in segments)


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.ChoiceLoader(
        [jinja2.PackageLoader("orchestrator.web", folder) for folder in ("templates", "static")]
    ),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_ENVIRONMENT.globals |= {
    "url": _url,
    "charts": charts,
    "histograms": histograms,
    "FOOTPRINT": FOOTPRINT,
    "version": __version__,
    "OUT_OF_SERVICE": OUT_OF_SERVICE,
    "STATUSES": STATUSES,
    "UNFINISHED": UNFINISHED,
    "NO_DIFFERENCE": NO_DIFFERENCE,
    "NOTHING": words.NOTHING,
    "time_zone": lambda: time.strftime("%Z"),
}
_ENVIRONMENT.filters |= {
    spell.__name__: spell
    for spell in (
        words.ago,
        words.cancelled,
        words.clock,
        words.counted,
        words.expected_start,
        words.duration,
        words.figure,
        words.listed,
        words.milliseconds,
        words.moment,
        words.of_peak,
        words.outcome,
        words.percent,
        words.profile_sentences,
        words.ratio,
        words.ratio_or_verdict,
        words.reuse,
        words.schedule,
        words.share,
        words.shortened,
        words.size,
        words.stage,
        words.verdict_counts,
        reference_name,
        latency_ratio,
        spell_accuracy,
        spell_gate,
        spell_interval,
        spell_sizes,
    )
}
_ENVIRONMENT.filters["thousands"] = "{:,}".format
