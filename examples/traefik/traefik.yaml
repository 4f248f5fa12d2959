# Traefik's static configuration. The middleware is in site.yaml.
global: {checkNewVersion: false, sendAnonymousUsage: false}
log: {level: INFO}
entryPoints:
  web:
    address: 127.0.0.1:8080
    http:
      # authz then sees a path with .. or // as it was sent, and refuses it. Keep this true if a router on this
      # entry point lacks the middleware: Traefik then cleans the path, and authz judges the clean one.
      sanitizePath: false
providers:
  file: {filename: site.yaml}
