"""Compare the edge with nginx, HAProxy, Caddy, Traefik and oauth2-proxy (the *peers*).

All of them proxy to one nginx origin server. The proxy under test has one core to itself, writes an access
log and keeps metrics. The origin server and the load generator share another core. Each *round* measures
every proxy once, one after another, so a ratio compares measurements that were made close together in time.
The report gives the median of the rounds and their range. Every response is checked, and a wrong one ends
the run.

`testbed` starts the programs from `configs/`, `variants` and `launch` run the edge in other ways, `content`
makes what they serve, `load` and `paced` send requests, `workloads` defines what is measured, and `report`
and `chart` present the results. It runs only on Linux, on loopback.
"""
