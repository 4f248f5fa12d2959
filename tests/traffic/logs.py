"""Writing access log lines for tests, in each format."""

import json
from datetime import timedelta

from tests.traffic.captures import START

CLIENT = "198.51.100.7"


def combined(request="GET /open/a", status=200, *, at=0, client=CLIENT, user="-", tail=' "-" "curl/8"'):
    time = (START + timedelta(seconds=at)).strftime("%d/%b/%Y:%H:%M:%S +0000")
    return f'{client} - {user} [{time}] "{request} HTTP/1.1" {status} 12{tail}'


def caddy(request="GET /open/a", status=200, *, at=0.25, client=CLIENT, host="lab.test", headers=(), **more):
    method, uri = request.split(" ")
    sent = {name: [value] for name, value in dict(headers).items()}
    request = {"client_ip": client, "method": method, "host": host, "uri": uri, "headers": sent}
    fields = {"ts": START.timestamp() + at, "logger": "http.log.access.log0", "user_id": "", "status": status}
    return json.dumps({**fields, "request": request, **more}, ensure_ascii=False)


def traefik(request="GET /open/a", status=200, *, at=0.25, client=CLIENT, host="lab.test", **more):
    method, path = request.split(" ")
    time = (START + timedelta(seconds=at)).isoformat()
    fields = {"StartUTC": time, "ClientHost": client, "ClientUsername": "-", "RequestHost": host}
    fields |= {"RequestMethod": method, "RequestPath": path, "DownstreamStatus": status}
    return json.dumps(fields | more, ensure_ascii=False)


def own(request="GET /open/a", status=200, code=None, *, at=0.25, client=CLIENT, role=None, **more):
    """A line with a `code` is a refusal, unless `verdict` is given."""
    method, path = request.split(" ")
    fields = {"time": (START + timedelta(seconds=at)).isoformat(), "method": method, "path": path}
    fields |= {"status": status, "route": None, "verdict": "refuse" if code else "forward", "code": code}
    fields |= {"actorId": role and f"usr_{role}", "roles": role and [role], "client": client}
    return json.dumps(fields | more, ensure_ascii=False)


def before_roles(line):
    """The edge's line as the releases with no `roles` wrote it."""
    return json.dumps({name: value for name, value in json.loads(line).items() if name != "roles"})


def save_log(folder, *lines):
    (path := folder / "access.log").write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path
