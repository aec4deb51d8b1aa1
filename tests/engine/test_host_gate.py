import threading

import pytest

from orchestrator.engine.measure.host_gate import HostGate


def enter_in_background(side):
    inside = threading.Event()

    def enter():
        with side():
            inside.set()

    threading.Thread(target=enter, daemon=True).start()
    return inside


@pytest.mark.parametrize(("first", "second"), [("working", "timing"), ("timing", "working")])
def test_one_side_waits_for_the_other_but_not_for_its_own(first, second):
    with getattr(HostGate(), first)():
        assert enter_in_background(getattr(HostGate(), first)).wait(30)
        other_side = enter_in_background(getattr(HostGate(), second))
        assert not other_side.wait(0.3)
    assert other_side.wait(30)
