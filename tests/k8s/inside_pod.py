"""Runs inside the sandbox of test_pod.py, and prints what it observed as JSON.

It starts the edge, and then acts as the kubelet, frpc, a runner and cloud-api.
"""

import asyncio
import json
import socket
import subprocess
import sys
from contextlib import suppress
from urllib.parse import urlsplit

from tests.wire import SIGNED_IN, Backend, Message, raw_response

POD_ADDRESS, RUNNER_ADDRESS = "10.42.0.7", "10.42.0.8"
# PROXY v2, as frpc sends it: TCP over IPv4, from 203.0.113.7.
PROXY_HEADER = b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c" + socket.inet_aton("203.0.113.7") + bytes(8)


async def get(port, path, headers=(), first=b"", source=POD_ADDRESS):
    reader, writer = await asyncio.open_connection(POD_ADDRESS, port, local_addr=(source, 0))
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers)
    writer.write(first + f"GET {path} HTTP/1.1\r\nHost: {POD_ADDRESS}\r\n{lines}\r\n".encode())
    message = await (await Message.read_head(reader)).read_body()
    writer.close()
    return message


async def main(plan):
    env, port = plan["environment"], plan["port"]
    edge = await asyncio.create_subprocess_exec(*plan["command"], env=env, cwd="/", stdout=sys.stderr)
    while edge.returncode is None:
        with suppress(ConnectionRefusedError):
            await get(*plan["probes"][0])
            break
        await asyncio.sleep(0.1)
    # cloud-api is not running yet. The probes must succeed without it.
    seen = {"probes": [(await get(*probe)).status for probe in plan["probes"]]}
    backend = Backend()
    backend.reply = raw_response(b"{}", 401)
    await asyncio.start_server(backend._serve, "127.0.0.1", urlsplit(env["HWLAB_EDGE_UPSTREAM"]).port)
    seen["health"] = (await get(port, "/health", first=PROXY_HEADER)).json
    seen["page"] = (await get(port, "/", first=PROXY_HEADER)).status
    await get(port, "/v1", SIGNED_IN, PROXY_HEADER)
    seen["forwarded"] = dict(backend.seen[0].headers)
    backend.seen.clear()
    request = plan["runnerPort"], "/auth/oidc/login", [("X-Forwarded-For", "203.0.113.9")]
    refused = await get(*request, PROXY_HEADER, RUNNER_ADDRESS)
    await get(*request, source=RUNNER_ADDRESS)
    named = [each.get("x-forwarded-for") for each in backend.seen]
    seen["runner"] = {"withProxyHeader": refused.status, "forwardedFor": named}
    seen["metrics"] = (await get(plan["metricsPort"], "/metrics")).body.decode()
    doctor = await asyncio.create_subprocess_exec(
        "hwlab-edge", "doctor", "--no-public", "--slow-after=60", env=env, stdout=subprocess.PIPE
    )
    seen["doctor"] = (await doctor.communicate())[0].decode()
    edge.terminate()
    seen["exit"] = await edge.wait()
    print(json.dumps(seen))


if __name__ == "__main__":
    asyncio.run(main(json.loads(sys.argv[1])))
