# The middlewares of site.yaml, for Traefik's Kubernetes CRD provider. See docs/authz.md.
# List one first in an IngressRoute's `middlewares`, or in an Ingress's annotation:
#   traefik.ingress.kubernetes.io/router.middlewares: hwlab-v02-hwlab-edge@kubernetescrd
apiVersion: v1
kind: List
items:
  - apiVersion: traefik.io/v1alpha1
    kind: Middleware
    metadata:
      name: hwlab-edge
      namespace: hwlab-v02
    spec:
      forwardAuth: &ask
        # The Service of `hwlab-edge authz --for traefik --host 0.0.0.0 --port 4181`.
        address: http://hwlab-edge-authz.hwlab-v02.svc.cluster.local:4181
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

  # For the routes that take a body: see the two routers in site.yaml.
  - apiVersion: traefik.io/v1alpha1
    kind: Middleware
    metadata:
      name: hwlab-edge-with-body
      namespace: hwlab-v02
    spec:
      forwardAuth:
        <<: *ask
        forwardBody: true
        # Use the policy's largest max_body. Traefik allocates this much for each request that comes here.
        maxBodySize: 16777216
