"""The tuning orchestrator for Apache TVM."""

__version__ = "0.1.0"
