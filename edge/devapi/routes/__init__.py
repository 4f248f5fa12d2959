"""The route table. Each module adds the routes of one subject, with the shapes of their requests."""

from edge.devapi.routes import auth, keys, pods, service, sessions, turns

ROUTES = tuple(route for module in (auth, service, keys, sessions, turns, pods) for route in module.routes)
