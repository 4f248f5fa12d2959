# Traefik reads this file twice: as the static configuration and, for `http`, as the dynamic one.
global: {checkNewVersion: false, sendAnonymousUsage: false}
entryPoints:
  site: {address: "127.0.0.1:{{ port }}"}
  admin: {address: "127.0.0.1:{{ admin }}"}
accessLog: {bufferingSize: 100}
metrics:
  prometheus: {entryPoint: admin}
serversTransport: {maxIdleConnsPerHost: 256}
providers:
  file: {filename: "{{ home }}/traefik.yaml", watch: false}
http:
  routers:
    public: {rule: "PathPrefix(`/public/`)", entryPoints: [site], service: origin}
    guarded: {rule: "PathPrefix(`/v1/`)", entryPoints: [site], service: origin, middlewares: [check]}
    trace:
      {rule: "Path(`/v1/trace`)", priority: 100, entryPoints: [site], service: origin, middlewares: [check, gzip]}
  middlewares:
    check:
      forwardAuth: {address: "http://127.0.0.1:{{ origin }}/auth/check", authRequestHeaders: [Cookie]}
    gzip:
      compress: {encodings: [gzip]}
  services:
    origin:
      loadBalancer:
        servers: [{url: "http://127.0.0.1:{{ origin }}"}]
