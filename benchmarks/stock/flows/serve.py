"""TVM's own tracker and one server, on loopback. Writes the tracker's port once they are ready."""

import signal
import time
from pathlib import Path

from tvm import rpc
from tvm.rpc.tracker import Tracker

from benchmarks.stock.flows.order import HOST, KEY, PORT_FILE


def main() -> None:
    tracker = Tracker(HOST, port=9190, port_end=9400, silent=True)
    address = (HOST, tracker.port)
    server = rpc.Server(HOST, port=9400, port_end=9600, tracker_addr=address, key=KEY)
    client = rpc.connect_tracker(*address)
    while not client.summary()["queue_info"].get(KEY, {}).get("free"):
        time.sleep(0.1)
    print("serving on port", server.port, flush=True)
    draft = Path(f"{PORT_FILE}.draft")
    draft.write_text(str(tracker.port))
    draft.replace(PORT_FILE)
    signal.pause()


if __name__ == "__main__":
    main()
