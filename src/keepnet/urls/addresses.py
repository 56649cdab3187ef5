"""Which network an address belongs to."""

from collections.abc import Iterable
from contextlib import suppress
from enum import IntEnum
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_NAT64 = ip_network("64:ff9b::/96")
# Clouds' credential services outside the link-local ranges: Amazon's and Google's on IPv6, Alibaba's, and Azure's.
_METADATA = [*map(ip_network, ("fd00:ec2::/32", "fd20:ce::254", "100.100.100.200", "168.63.129.16"))]


class Network(IntEnum):
    """Ordered by how much trust it takes to connect there."""

    PUBLIC = 0
    PRIVATE = 1  # loopback too
    LINK_LOCAL = 2  # where cloud machines keep their credentials


def network_of(hostname: str) -> Network | None:
    """Gives an address's network, or None for a name that has to be looked up first."""
    if is_loopback(hostname):
        return Network.PRIVATE
    address = _address(hostname)
    if address is None:
        return None
    if address.is_link_local or any(address in network for network in _METADATA):
        return Network.LINK_LOCAL
    return Network.PUBLIC if address.is_global and not address.is_multicast else Network.PRIVATE


def is_loopback(hostname: str) -> bool:
    address = _address(hostname)
    return address.is_loopback if address else hostname.rstrip(".").rpartition(".")[2] == "localhost"


def is_in_ranges(hostname: str, ranges: Iterable[str]) -> bool:
    """Says whether an address lies in one of the ranges, such as 10.0.0.0/8. Names among them are passed over."""
    address = _address(hostname)
    for text in ranges:
        with suppress(ValueError):
            if address is not None and address in ip_network(text.strip().replace("[", "").replace("]", ""), False):
                return True
    return False


@lru_cache(maxsize=4096)
def _address(hostname: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(hostname.partition("%")[0])
    except ValueError:
        return None
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return IPv4Address(int(address) & 0xFFFFFFFF)
        return address.ipv4_mapped or address.sixtofour or address
    return address
