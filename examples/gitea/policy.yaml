# Gitea on its own port. Without a login, only the sign-in page can be reached, even for a public repository.
# Gitea checks each request again, and decides who may see which repository.
version: 1

pages: {prefix: /_edge, bundle: false} # /help and /health could be Gitea users

defaults:
  keep_host: true # Gitea builds clone and avatar URLs from Host

routes:
  - {id: sign-in-page, methods: GET, path: /user/login, access: public}
  - {id: assets, methods: GET, path: "/assets/{rest...}", access: public, compress: true}
  - id: sign-in
    methods: POST
    path: /user/login
    access: public
    max_body: 16KiB
    rate_limit: 30/minute # low, to slow down password guessing
  - id: redirect # the page calls this just after signing out
    methods: POST
    path: /-/fetch-redirect
    access: public
    max_body: 16KiB
    rate_limit: 600/minute

  # Any first segment may be a user's name, so one route takes the pages, the API and git's reads.
  - id: gitea
    methods: [GET, POST, PUT, PATCH, DELETE]
    path: /{rest...}
    access: authenticated
    encoded_paths: true # the API writes the branch fix/uart as fix%2Fuart
    max_body: 16MiB # attachments, and files that are added in the browser

  - id: push
    methods: POST
    path: /{owner}/{repo}/git-receive-pack
    access: authenticated
    max_body: 1GiB # a push is one request
    idle_timeout: 10m # git may be silent while it checks a large one

  - id: admin-api
    methods: [GET, POST, PUT, PATCH, DELETE]
    path: /api/v1/admin/{rest...}
    access: authenticated
    roles: [admin]
  - id: admin-pages
    methods: [GET, POST, PUT, PATCH, DELETE]
    path: /-/admin/{rest...}
    access: authenticated
    roles: [admin]
  # This path matches both `push` and `admin-pages`, which would tie.
  - {id: no-push-to-admin, path: /-/admin/git-receive-pack, access: deny}

  # Only Gitea's own git hooks call this, and they do not go through the edge.
  - {id: no-internal-api, path: "/api/internal/{rest...}", access: deny}
