"""What tests need of the machine. In CI a missing piece fails the test instead of skipping it."""

import os
import shutil

import pytest


def unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def require(program):
    """The program's full path."""
    search_path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])
    return shutil.which(program, path=search_path) or unavailable(f"{program} is not installed")
