"""Makes any connection or look-up beyond this machine fail the test that tries it."""

import sys


class LeftLoopback(BaseException):
    """Not an Exception, so that no client's retry loop can swallow it."""


def _audit(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event == "socket.getaddrinfo":
        host = arguments[0]
    else:
        return
    if host not in ("127.0.0.1", "::1", "localhost", None):
        raise LeftLoopback(host)


sys.addaudithook(_audit)
