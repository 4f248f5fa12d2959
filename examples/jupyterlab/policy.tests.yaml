version: 1
min_coverage: 100
tests:
  # Nothing is open without a login.
  - {request: GET /lab, expect: unauthenticated}
  - {request: GET /static/lab/main.js, expect: unauthenticated}
  - {request: GET /api/kernels/k1/channels, websocket: true, expect: unauthenticated}

  # Working in a notebook.
  - {request: GET /, as: user, expect: forward}
  - {request: GET /lab/tree/a.ipynb, as: user, expect: forward, pass_login: false}
  - {request: GET /doc/tree/a.ipynb, as: user, expect: forward}
  - {request: GET /static/lab/main.js, as: user, expect: forward}
  - {request: GET /kernelspecs/python3/logo-svg.svg, as: user, expect: forward}
  - {request: GET /lsp/status, as: user, expect: forward}
  - {request: GET /api/me, as: user, expect: forward}
  - {request: PUT /api/contents/a.ipynb, as: user, expect: forward, max_body: 64MiB}
  - {request: GET /files/duty%2050%25%3B1kHz.csv, as: user, expect: forward}
  - {request: GET /nbconvert/html/a.ipynb, as: user, expect: forward}
  - {request: PUT /lab/api/settings/@jupyterlab/apputils-extension:themes, as: user, expect: forward}
  - {request: PUT /lab/api/workspaces/default, as: user, expect: forward}
  - {request: POST /api/sessions, as: user, expect: forward}
  - {request: POST /api/kernels/k1/restart, as: user, expect: forward}
  - {request: GET /api/kernels/k1/channels, as: user, websocket: true, expect: forward, keep_host: true}
  - {request: GET /api/events/subscribe, as: user, websocket: true, expect: forward}

  # Terminals are for admins.
  - {request: POST /api/terminals, as: admin, expect: forward}
  - {request: POST /api/terminals, as: user, expect: role_required}
  - {request: GET /api/terminals, as: user, expect: role_required}
  - {request: GET /terminals/websocket/1, as: admin, websocket: true, expect: forward}
  - {request: GET /terminals/websocket/1, as: user, websocket: true, expect: role_required}

  - name: a page on another port cannot open a kernel
    request: GET /api/kernels/k1/channels
    as: admin
    origin: http://localhost:8080
    websocket: true
    expect: cross_origin

  # Nobody stops the server or installs extensions.
  - {request: POST /api/shutdown, as: admin, expect: refuse}
  - {request: POST /lab/api/extensions, as: admin, expect: refuse}
