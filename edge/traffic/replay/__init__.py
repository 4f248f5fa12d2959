"""Playing a capture back.

`capture` loads the file: it selects the entries of one site, sorts them by time and finds the caller of each.
The resulting `Capture` can be used in three ways:

- `offline` runs each request through the gate's checks with a given policy, and compares the verdicts.
- `live` sends each request to a running edge, and compares the responses. `request_builder` builds the
  request, `target` sends it, and `compare` compares the JSON bodies. `logins` chooses a login for each of the
  `callers`. `refusals` tells why a recorded write was refused, and `write_guard` whether it may be sent.
- `backend` serves the recorded responses in place of cloud-api.

`traffic` opens any traffic file, a capture or an access log, and streams its requests. `log` selects a log's
lines, and `offline_log` replays them: `log_gate` runs the gate's checks, with `log_rates` as the rate store,
and `log_verdicts` says what counts as a difference.

Ids differ from run to run, so `live` and `backend` use `ids` to map between recorded and live ids. `offline`
and `live` return a `ReplayReport` (in `report`), which `render` formats as text, JSON or JUnit XML.
"""

# The defaults of a live replay. They are here so that `replay --help` need not import `live`.
LIVE_TIMEOUT_SECONDS = 30
LIVE_WAIT_SECONDS = 60
