"""The tuning orchestrator for Apache TVM."""

__version__ = "0.1.0"

SCHEMA_VERSION = 1
"""Of the JSON documents that commands print."""

TOKEN_VARIABLE = "ORCHESTRATE_TOKEN"
SERVER_VARIABLE = "ORCHESTRATE_SERVER"
