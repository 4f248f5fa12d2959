"""The edge beside nginx, HAProxy, Caddy, Traefik and oauth2-proxy, all in front of one nginx origin.

Each proxy has one core to itself, and writes an access log and keeps metrics. The origin and the load share
another core. Proxies take turns within a round, so that a ratio compares neighbours in time; the report gives
the median of the rounds and their range. Every answer is checked, and a wrong one ends the run.

`lab` starts the programs from `configs/`, `content` makes what they serve, `load` and `paced` send requests,
`works` says what is measured, and `report` and `chart` present it. Linux only, on loopback.
"""
