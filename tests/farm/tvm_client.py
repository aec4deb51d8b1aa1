"""A TVM client: builds a kernel that adds one, and has a device link and run it."""

import sys

import numpy
import tvm
from tvm import rpc, te
from tvm.rpc import base


def open_session(tracker_port, key, tunnel_port):
    tracker = rpc.connect_tracker("127.0.0.1", int(tracker_port))
    base.sendjson(tracker._sock, [base.TrackerCode.REQUEST, key, "", 1])
    _, (_, _, match_key) = base.recvjson(tracker._sock)
    return rpc.connect("127.0.0.1", int(tunnel_port), match_key)


def add_one(session, folder):
    source = te.placeholder((4,), "float32")
    result = te.compute((4,), lambda i: source[i] + 1)
    module = tvm.compile(te.create_prim_func([source, result]), target="llvm")
    module.export_library(f"{folder}/add_one.tar")
    session.upload(f"{folder}/add_one.tar")
    tensors = [tvm.runtime.tensor(numpy.arange(4, dtype="float32"), session.cpu()) for _ in "ab"]
    session.load_module("add_one.tar")["main"](*tensors)
    return tensors[1].numpy().tolist()


def count_threads(session, _):
    return session.get_function("runtime.NumThreads")()


if __name__ == "__main__":
    *where, action, folder = sys.argv[1:]
    print(
        {"add_one": add_one, "count_threads": count_threads}[action](open_session(*where), folder)
    )
