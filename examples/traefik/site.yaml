# Traefik in front of an application, asking `hwlab-edge authz --for traefik` about each request.
# See docs/authz.md. X-User and X-Roles are the names that --identity-header gives.
http:
  routers:
    application:
      rule: PathPrefix(`/`)
      # First in the list: authz judges the path as the middlewares before it leave it.
      middlewares: [hwlab-edge]
      service: application
    # A question has no Content-Length, so authz can hold a body to max_body only if it gets that body.
    application-with-body:
      rule: HeaderRegexp(`Content-Length`, `[1-9]`) || !(Method(`GET`) || Method(`HEAD`))
      middlewares: [hwlab-edge-with-body]
      service: application

  middlewares:
    hwlab-edge:
      forwardAuth: &ask
        address: http://127.0.0.1:4181
        # With true, a load balancer that Traefik trusts would pass on a client's own X-Forwarded-Uri.
        trustForwardHeader: false
        # Or else the redirect to sign in would name the address above.
        preserveLocationHeader: true
        maxResponseBodySize: 65536
        # What the gate reads. Without Origin and Sec-Fetch-Site, it could not refuse a cross-site write.
        authRequestHeaders:
          - Cookie
          - Authorization
          - X-Api-Key
          - Origin
          - Sec-Fetch-Site
          - Sec-Fetch-Mode
          - Sec-WebSocket-Key
          - Sec-WebSocket-Version
          - Access-Control-Request-Method
          - Accept
          - User-Agent
          - Traceparent
          - Tracestate
        # Each is removed from the request, and the answer's takes its place.
        authResponseHeaders: [X-User, X-Roles, Cookie, Authorization, X-Api-Key, Upgrade, X-Request-Id]
        # The same for these: a name with _ or another mark that an application may read as a hyphen, and what it
        # may take for the request's method, URL or client.
        authResponseHeadersRegex: "(?i)[^a-z0-9-]|^(x-http-method.*|x-method-override|x-original-url|x-rewrite-url\
          |x-forwarded.*|forwarded|x-real-ip|(x|true)-client-ip|cf-connecting-ip|proxy)$"
        # For a cookie that the login check renews. It is the name that --cookie-name gives.
        addAuthCookiesToResponse: [hwlab_session]
    hwlab-edge-with-body:
      forwardAuth:
        <<: *ask
        forwardBody: true
        # Use the policy's largest max_body. Traefik allocates this much for each request that comes here.
        maxBodySize: 16777216

  services:
    application:
      loadBalancer:
        servers: [{url: "http://127.0.0.1:6667"}]
        serversTransport: application

  # What authz cannot enforce. Use the policy's largest idle_timeout.
  serversTransports:
    application:
      forwardingTimeouts: {responseHeaderTimeout: 120s}
