openapi: 3.1.0
info: {title: A small backend, version: "1"}
paths:
  /health: {get: {}}
  /auth/login: {post: {}}
  /v1/admin/users/{id}: {get: {}, delete: {}}
  /v1/device-pods/{id}/jobs: {get: {}, post: {}}
  /v1/device-pods/{id}/leases: {post: {}}
  /v2/boards: {get: {}}
