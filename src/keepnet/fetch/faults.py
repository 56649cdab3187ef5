"""libcurl's errors, in our words."""

import re

from keepnet.model import Fault

_BY_CODE = {
    1: Fault.MALFORMED,  # what curl says of an answer that is not HTTP
    3: Fault.INVALID_URL,
    5: Fault.PROXY,
    6: Fault.DNS,
    7: Fault.REFUSED,
    8: Fault.MALFORMED,
    27: Fault.HEADERS_TOO_LARGE,
    28: Fault.TIMEOUT,
    35: Fault.TLS,
    58: Fault.TLS,
    59: Fault.TLS,
    61: Fault.MALFORMED,
    77: Fault.TLS,
    97: Fault.PROXY,
    100: Fault.HEADERS_TOO_LARGE,
}
_CERTIFICATE = 60
TLS_ERRORS = (35, _CERTIFICATE)
HTTP2_ERRORS = (16, 92)
NO_ANSWERS = (28, 52, 55, 56)  # which is also what comes of a server that offers HTTP/2 and can't speak it
# FTP has no statuses of its own in the store: these take HTTP's nearest.
FTP_STATUSES = {9: 404, 19: 404, 67: 401, 78: 404}


def fault_of(code: int, message: str, *, by_proxy: bool = False) -> Fault:
    words = message.lower()
    if code == _CERTIFICATE:
        if "expired" in words or "not yet valid" in words:
            return Fault.CERTIFICATE_EXPIRED
        return Fault.CERTIFICATE_NAME if "subject name" in words or "hostname" in words else Fault.CERTIFICATE_UNTRUSTED
    if "too large" in words or "too many response headers" in words:
        return Fault.HEADERS_TOO_LARGE
    if by_proxy and (code == 7 or "tunnel" in words):
        return Fault.PROXY
    return _BY_CODE.get(code, Fault.LOST)


def without_passwords(message: str) -> str:
    return re.sub(r"[^\s/'\"]+@", "", message)
