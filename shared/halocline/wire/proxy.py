"""Which proxy, if any, the environment names for a URL.

httpx would send loopback requests to it too, and fails on ranges in `NO_PROXY` that other programs take.
"""

import ipaddress
import urllib.request
from contextlib import suppress

import httpx


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def proxy_for(url: httpx.URL) -> httpx.Proxy | None:
    """Raises ValueError, without the proxy's address, which may hold a password."""
    named = urllib.request.getproxies()
    address = named.get(url.scheme) or named.get("all")
    if not address or is_loopback(url.host) or _is_exempt(url, named.get("no", "")):
        return None
    try:
        return httpx.Proxy(address if "://" in address else f"http://{address}")
    except (ValueError, httpx.InvalidURL):
        raise ValueError("the proxy in the environment is no http, https or socks5 URL") from None


def _is_exempt(url: httpx.URL, no_proxy: str) -> bool:
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            if ipaddress.ip_address(url.host) in ipaddress.ip_network(entry.strip(), strict=False):
                return True
    return bool(urllib.request.proxy_bypass(url.netloc.decode()))
