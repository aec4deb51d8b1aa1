"""The `relay` toolchain, as the engine sees it."""

import tvm

from orchestrator.engine.backend import Backend
from orchestrator.engine.relay import compat
from orchestrator.engine.relay.executor import LoadedGraph
from orchestrator.engine.relay.kernels import sentinel_recipe
from orchestrator.engine.relay.model import RelayModel

compat.mend_dense_weight_packing()
compat.pack_only_real_operands()
compat.remember_build_options()

BACKEND = Backend(
    open_model=RelayModel,
    sentinel=sentinel_recipe,
    load_model=LoadedGraph,
    empty_tensor=tvm.nd.empty,
)
