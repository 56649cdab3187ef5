"""Keeps a public page from leading the crawler into a private network."""

import socket
from collections.abc import Iterable

from keepnet.urls.addresses import Network, network_of
from keepnet.urls.normal import hostname_of


class Guard:
    def __init__(self, anywhere: Network, by_name: dict[str, Network]) -> None:
        self._anywhere, self._by_name = anywhere, by_name

    @property
    def is_off(self) -> bool:
        return self._anywhere is Network.LINK_LOCAL

    def allows(self, hostname: str, address: str) -> bool:
        """`address` is what the name resolved to, or the name again where a proxy will resolve it."""
        network = network_of(address) or Network.PUBLIC
        return network <= self._anywhere or network <= self._by_name.get(hostname, Network.PUBLIC)


def guard_for(start_urls: Iterable[str], *, allow_private: bool) -> Guard:
    """A start host is trusted with the network that it is on. Other hosts are, only if every start host is."""
    if allow_private:
        return Guard(Network.LINK_LOCAL, {})
    names = list(dict.fromkeys(map(hostname_of, start_urls)))
    # A long list is not one that the user has vetted, and looking it up would hold the start back.
    by_name = {name: _look_up(name) if len(names) <= 20 else network_of(name) or Network.PUBLIC for name in names}
    return Guard(min([Network.PRIVATE, *by_name.values()]), by_name)


def _look_up(name: str) -> Network:
    if (network := network_of(name)) is not None:
        return network
    try:
        found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return Network.PUBLIC
    return min(network_of(str(entry[4][0])) or Network.PUBLIC for entry in found)
