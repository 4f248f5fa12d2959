"""Telling a browser's navigation from a request that a page or a program makes."""

import re

from edge.http.messages import Request

_ZERO_WEIGHT = re.compile(r"\s*q\s*=\s*0(?:\.0*)?\s*")


def is_navigation(request: Request) -> bool:
    """Whether a browser will show the response as a page."""
    if request.method not in ("GET", "HEAD"):
        return False
    if (mode := request.headers.get("Sec-Fetch-Mode")) is not None:
        return mode == "navigate"
    # Browsers send no `Sec-Fetch-*` over plain HTTP. There, only a navigation names HTML.
    for item in ",".join(request.headers.getall("Accept", ())).lower().split(","):
        media_type, *parameters = item.split(";")
        if media_type.strip() == "text/html":
            return not any(map(_ZERO_WEIGHT.fullmatch, parameters))
    return False
