# buildah build --build-arg REVISION="$(git rev-parse --short HEAD)" -t hwlab-edge .
ARG PYTHON_IMAGE=docker.io/library/python:3.13-slim-bookworm
ARG NODE_IMAGE=docker.io/library/node:22-bookworm-slim

FROM ${NODE_IMAGE} AS node
WORKDIR /src/frontend_build
COPY frontend_build/package.json frontend_build/package-lock.json ./
RUN npm ci --no-audit --no-fund

FROM ${PYTHON_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python3 -m venv /opt/hwlab-edge && /opt/hwlab-edge/bin/pip install click
COPY --from=node /usr/local/bin/node /usr/local/bin/node
COPY --from=node /src /src
WORKDIR /src
COPY . .
# Check the front end's types, run its tests, and check that the committed bundle matches its source.
# No image is built if this fails.
RUN /opt/hwlab-edge/bin/python -m frontend_build check
# With `otel`, OTEL_* variables can turn tracing on. `--build-arg EXTRAS=` leaves it out.
ARG EXTRAS=otel
RUN /opt/hwlab-edge/bin/pip install ".${EXTRAS:+[$EXTRAS]}" && /opt/hwlab-edge/bin/pip uninstall --yes pip

FROM ${PYTHON_IMAGE}
COPY --from=build /opt/hwlab-edge /opt/hwlab-edge
ARG REVISION=unknown
LABEL org.opencontainers.image.title=hwlab-edge org.opencontainers.image.revision=${REVISION}
ENV PATH=/opt/hwlab-edge/bin:${PATH} HWLAB_EDGE_REVISION=${REVISION}
USER 10001:10001
EXPOSE 8080 8081 9090
ENTRYPOINT ["hwlab-edge"]
CMD ["serve", "--host=0.0.0.0", "--admin-port=9090"]
