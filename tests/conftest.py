import os
from unittest import mock

import hypothesis
import pytest

from csfm._native.runtime import INSTRUCTION_SETS, Context

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="module")
def restored_environment():
    """A Dask cluster leaves OMP_NUM_THREADS=1 and the like behind, for every later test to obey."""
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture(params=INSTRUCTION_SETS)
def isa(request, monkeypatch):
    """Run the test once on each instruction set that this processor has."""
    monkeypatch.setenv("CSFM_ISA", request.param)
    return request.param


@pytest.fixture
def context(isa):
    """A two-thread native context on each instruction set, checked for leaks afterwards."""
    native = Context(2, 2**40, isa)
    yield native
    assert native.held == 0
