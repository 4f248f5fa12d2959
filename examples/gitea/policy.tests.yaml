version: 1
min_coverage: 100
tests:
  # Without a login, there is only the sign-in page.
  - {request: GET /user/login, expect: forward}
  - {request: POST /user/login, expect: forward, rate_limit: 30/minute}
  - {request: GET /assets/js/index.js, expect: forward}
  - {request: POST /-/fetch-redirect, expect: forward}
  - {request: GET /explore/repos, expect: unauthenticated}
  - {request: POST /user/sign_up, expect: unauthenticated}
  - {request: GET /engineer/firmware.git/info/refs, expect: unauthenticated}
  - {request: POST /engineer/firmware.git/git-receive-pack, expect: unauthenticated}

  # git, and a branch with a slash in its name.
  - {request: POST /engineer/firmware.git/git-upload-pack, as: user, expect: forward}
  - {request: POST /engineer/firmware.git/git-receive-pack, as: user, expect: forward, max_body: 1GiB}
  - {request: GET /engineer/firmware/src/branch/fix/uart, as: user, expect: forward, keep_host: true}
  - {request: GET /api/v1/repos/engineer/firmware/branches/fix%2Fuart, as: user, expect: forward}

  # Administration.
  - {request: GET /api/v1/admin/users, as: admin, expect: forward}
  - {request: GET /api/v1/admin/users, as: user, expect: role_required}
  - {request: DELETE /api/v1/admin/users/engineer, as: user, expect: role_required}
  - {request: GET /api/v1%2Fadmin/users, as: user, expect: ambiguous_path}
  - {request: GET /-/admin, as: admin, expect: forward}
  - {request: POST /-/admin/users/new, as: user, expect: role_required}
  - {request: POST /-/admin/git-receive-pack, as: user, expect: route_denied}
  - {request: POST /api/internal/manager/shutdown, as: admin, expect: route_denied}
