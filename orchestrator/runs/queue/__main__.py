"""`python -m orchestrator.runs.queue NUMBER` is the worker that the dispatcher starts."""

from orchestrator.runs.queue.perform import perform
from orchestrator.runs.queue.worker import main

main(perform)
