"""The way to a file on the web: by its own address, or straight to where that redirected."""

from __future__ import annotations

import math
import re
import time
from urllib.parse import urljoin

from pydecode._base.forks import lock_for
from pydecode.source.remote.connections import Address, Client, Reply
from pydecode.source.remote.redirects import server_of
from pydecode.source.remote.signatures import terms_of
from pydecode.source.remote.statuses import may_pass, refusal

# By its path, since the Hub has mirrors.
_HUB_FILE = re.compile(r"[^/]+//[^/]+(?:/[^/?#]+){2,}/resolve/[^/?#]+/[^?#]")
# Requests wait this long for the one that tries a shortcut, and then go the long way.
TRIAL_SECONDS = 2.0
# A shortcut is left so long before its signature expires.
MARGIN_SECONDS = 10.0

# Those whose redirects have turned out to be good for one request only.
_single_use_servers: set[tuple[object, ...]] = set()


class Route:
    """Some servers sign a redirect for the one range that was asked for, and refuse any other."""

    def __init__(self, client: Client, address: Address, timeout: float) -> None:
        self.client, self.address, self.timeout = client, address, timeout
        self.is_hub = bool(_HUB_FILE.match(address.url))
        # Where the redirects led, with the headers that may go there; and until when that holds.
        self.shortcut, self.expires = address, math.inf
        self.takes_shortcuts, self.shortcut_has_worked = True, False
        # The Hub signs for any range if it is asked for none.
        self.may_ask_without_range = False

    def get(self, wanted: str | None) -> Reply:
        """The status is 200, 206 or 416. Close the reply."""
        if time.time() > self.expires:
            self.shortcut, self.expires = self.address, math.inf
        if not (self.may_ask_without_range or self._is_untried()):
            return self._get(wanted, self.shortcut)
        if not (lock := lock_for(self)).acquire(timeout=TRIAL_SECONDS):
            return self._get(wanted, self.address)
        try:
            if self.may_ask_without_range:
                self._ask_without_range()
            if self._is_untried():
                return self._get(wanted, self.shortcut)
        finally:
            lock.release()
        return self._get(wanted, self.shortcut)

    def _is_untried(self) -> bool:
        return self.shortcut is not self.address and not self.shortcut_has_worked

    def _ask_without_range(self) -> None:
        with self.client.get(self.address, None, self.timeout, follows=False)[0] as reply:
            if may_pass(reply.status):
                raise refusal(reply.status, reply.headers)
            target = urljoin(self.address.url, reply.headers.get("Location", ""))
        if terms_of(target).allows_any_range:
            self._remember(Address(target, {}))
        else:
            self.takes_shortcuts = False
        self.may_ask_without_range = False

    def _remember(self, target: Address) -> None:
        if not self.takes_shortcuts or server_of(self.address.url) in _single_use_servers:
            return
        allows_any_range, expires = terms_of(target.url)
        if allows_any_range or (allows_any_range is None and not self.is_hub):
            if time.time() < (expires := expires - MARGIN_SECONDS):
                self.shortcut, self.expires = target, expires
            else:
                self.takes_shortcuts = False
        elif self.is_hub and allows_any_range is False:
            self.may_ask_without_range = self.shortcut is self.address

    def _get(self, wanted: str | None, used: Address) -> Reply:
        try:
            reply, reached = self.client.get(used, wanted, self.timeout)
        except OSError:
            self.shortcut = self.address
            raise
        if reply.status in (200, 206, 416):
            self.shortcut_has_worked |= used is not self.address
            if reached is not used:
                self._remember(reached)
            return reply
        reply.close()
        if used is not self.address:
            self.shortcut = self.address
        if used is self.address or may_pass(reply.status):
            raise refusal(reply.status, reply.headers)
        # One that has worked before has only expired.
        self.takes_shortcuts = self.shortcut_has_worked
        if reply.status == 403 and not self.shortcut_has_worked:
            _single_use_servers.add(server_of(self.address.url))
        return self._get(wanted, self.address)
