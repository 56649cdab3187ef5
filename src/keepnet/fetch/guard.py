"""Keeps a public page from leading the crawler into a private network."""

from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress

from keepnet.fetch.resolver import ResolverOutageError, look_up
from keepnet.urls.addresses import Network, network_of
from keepnet.urls.normal import hostname_of

_MOST_VETTED = 20  # a longer list is not one that the user has vetted
_SLOW_NAME = 1.0  # seconds that the other start hosts wait for one whose look-up goes on


class Guard:
    def __init__(self, anywhere: Network, by_name: dict[str, Network], unresolved: Iterable[str] = ()) -> None:
        """Each `unresolved` name is trusted with the network of the first address that it turns out to have."""
        self._anywhere, self._by_name, self._unresolved = anywhere, by_name, set(unresolved)

    def allows(self, hostname: str, address: str) -> bool:
        """Says whether a connection may be made.

        `address` is what the name resolved to, or the name again where a proxy will resolve it.
        """
        network = network_of(address) or Network.PUBLIC
        if hostname in self._unresolved and address != hostname:
            self._unresolved.remove(hostname)
            self._by_name[hostname] = network
        return network <= self._anywhere or network <= self._by_name.get(hostname, Network.PUBLIC)


def guard_for(start_urls: Iterable[str], *, allow_private: bool, public_only: bool = False) -> Guard:
    """Makes a run's guard.

    A start host is trusted with the network that it is on. Other hosts are, only if every start host is.
    """
    if allow_private or public_only:
        return Guard(Network.PUBLIC if public_only else Network.LINK_LOCAL, {})
    names = set(map(hostname_of, start_urls))
    by_name = {name: network for name in names if (network := network_of(name)) is not None}
    unresolved = _look_up_all(names - by_name.keys(), by_name) if len(names) <= _MOST_VETTED else ()
    anywhere = min([Network.PRIVATE, *by_name.values()]) if len(by_name) == len(names) else Network.PUBLIC
    return Guard(anywhere, {name: network for name, network in by_name.items() if network}, unresolved)


def _look_up_all(names: set[str], by_name: dict[str, Network]) -> list[str]:
    """Adds each name's network to `by_name`, and gives the names that took too long."""
    under_way = {look_up(name): name for name in names}

    def take(done: Iterable[Future[list[str]]]) -> None:
        for future in done:
            name = under_way.pop(future)
            with suppress(ResolverOutageError):
                if addresses := future.result():
                    by_name[name] = min(network_of(address) or Network.PUBLIC for address in addresses)

    while under_way and not by_name:  # until one has an address, there is no host to hold up
        take(wait(under_way, return_when=FIRST_COMPLETED).done)
    take(wait(under_way, _SLOW_NAME).done)
    return list(under_way.values())
