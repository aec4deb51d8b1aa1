"""The one difference between the stock flow and the warm one."""

from functools import cache
from typing import Any


def keep_workers(module: Any) -> list[Any]:
    """That module of TVM's makes a new pool of workers for each batch. Hand it the same one.

    The list that is returned gains each pool as it is made.
    """
    pools = []
    new_pool = module.PopenPoolExecutor

    @cache
    def kept_pool(*arguments: Any, **options: Any) -> Any:
        pool = new_pool(*arguments, **options)
        pool.shutdown = lambda wait=True: None
        pools.append(pool)
        return pool

    module.PopenPoolExecutor = kept_pool
    return pools
