# JupyterLab on its own port, for everyone who is signed in to the lab.
# A kernel runs any code, a shell included. So let in only people whom you would give a shell.
version: 1

pages: {bundle: false} # the workbench has another port

defaults:
  pass_login: false # Jupyter must never hold the lab's cookie or keys
  keep_host: true # Jupyter refuses a WebSocket whose Origin differs from Host

routes:
  - {id: home, methods: GET, path: /, access: authenticated}
  - {id: scripts, methods: GET, path: "/static/{rest...}", access: authenticated, compress: true}
  - {id: kernel-icons, methods: GET, path: "/kernelspecs/{rest...}", access: authenticated}
  - {id: language-servers, methods: GET, path: /lsp/status, access: authenticated}

  # Paths that end in a file's name, which may have a ; or a %.
  - {id: pages, methods: GET, path: "/lab/{rest...}", access: authenticated, encoded_paths: true}
  - {id: simple-pages, methods: GET, path: "/doc/{rest...}", access: authenticated, encoded_paths: true}
  - {id: downloads, methods: GET, path: "/files/{rest...}", access: authenticated, encoded_paths: true}
  - {id: exports, methods: GET, path: "/nbconvert/{rest...}", access: authenticated, encoded_paths: true}
  - id: files
    methods: [GET, POST, PUT, PATCH, DELETE]
    path: /api/contents/{rest...}
    access: authenticated
    encoded_paths: true
    max_body: 64MiB # a save sends the whole notebook, with its images

  # The only writes below /lab/api. Installing extensions and rebuilding are left out.
  - {id: settings, methods: PUT, path: "/lab/api/settings/{rest...}", access: authenticated}
  - {id: layout, methods: [PUT, DELETE], path: "/lab/api/workspaces/{name}", access: authenticated}

  # Reads only, so POST /api/shutdown is refused.
  - {id: read-api, methods: GET, path: "/api/{rest...}", access: authenticated}
  - {id: sessions, methods: [POST, PATCH, DELETE], path: "/api/sessions/{rest...}", access: authenticated}
  - {id: kernels, methods: [POST, DELETE], path: "/api/kernels/{rest...}", access: authenticated}

  # Jupyter pings each WebSocket every 30 s, so the default idle_timeout closes only dead ones.
  - {id: kernel-socket, methods: GET, path: "/api/kernels/{id}/channels", access: authenticated, websocket: true}
  - {id: event-socket, methods: GET, path: /api/events/subscribe, access: authenticated, websocket: true}

  # Both routes need the role: a terminal's name is easy to guess, and its WebSocket is the shell.
  - id: terminals
    methods: [GET, POST, DELETE]
    path: /api/terminals/{rest...}
    access: authenticated
    roles: [admin]
  - id: terminal-socket
    methods: GET
    path: /terminals/websocket/{name}
    access: authenticated
    roles: [admin]
    websocket: true
