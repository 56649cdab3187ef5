"""Makes the request for a visit that is a POST. Its stored body has no secrets, so they are put in here."""

from collections.abc import Collection

from keepnet.fetch.identity import ACCEPT_JSON
from keepnet.fetch.request import Request
from keepnet.model import Via
from keepnet.settings import bodies, secrets
from keepnet.settings.common import Settings
from keepnet.store.rows.visits import Visit


class Posts:
    def __init__(self, saved_body: str | None, revealed: Settings, variables: Collection[str]) -> None:
        """`variables` are those that hooks may name."""
        fields = zip(bodies.texts_in(saved_body), bodies.texts_in(revealed.body), strict=True)
        self._secrets = {saved: value for saved, (_, value) in fields if saved[1] != value}
        self._variables = variables
        self._has_own_accept = any(line.lower().startswith("accept:") for line in revealed.header)

    def request_for(self, visit: Visit, request: Request) -> Request:
        body = visit.body or ""
        headers = [f"Content-Type: {bodies.content_type_of(body)}"]
        headers += [ACCEPT_JSON] * (bodies.is_json(body) and not self._has_own_accept)
        sent = body if visit.via == Via.XHR else bodies.map_fields(body, self._reveal)  # a script's is the page's text
        return request._replace(method="POST", headers=tuple(headers), body=sent.encode())

    def _reveal(self, name: str, value: str) -> str:
        if secrets.variable_in(value) in self._variables:
            return secrets.reveal("follow", value)
        return self._secrets.get((name, value), value)
