import socket

from orchestrator.messages.channel import Channel
from orchestrator.messages.protocol import Trial, Tune


def test_nested_messages_arrive_whole_and_a_torn_one_is_dropped():
    ours, theirs = socket.socketpair()
    message = Tune([Trial("w", "f", 'a "record"\n', None, "link failed")], None, 1.5, 0)
    with ours, theirs:
        Channel(ours).send(message)
        ours.sendall(b'["Tuned", {"exha')
        ours.shutdown(socket.SHUT_WR)
        assert list(Channel(theirs)) == [message]
