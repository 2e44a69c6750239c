# `voxkiln serve`, with no torch. docs/serving.md shows how to build and run it.

# This stage has the compiler for the kernels.
FROM python:3.11-bookworm AS build
COPY . /src
RUN python -m venv /opt/voxkiln \
    && /opt/voxkiln/bin/pip install --no-cache-dir --constraint /src/constraints.txt "/src[serve]" \
    && /opt/voxkiln/bin/python -c "import voxkiln.runtime.native._kernels"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/voxkiln /opt/voxkiln
RUN install --directory --owner 10001 --group 10001 /var/cache/voxkiln
ENV HOME=/var/cache/voxkiln VOXKILN_CACHE=/var/cache/voxkiln
USER 10001:10001
VOLUME /var/cache/voxkiln
EXPOSE 8000
HEALTHCHECK --start-period=120s CMD ["/opt/voxkiln/bin/python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/health')"]
# A container has to listen on all of its own addresses. Naming one Host keeps the guard against DNS rebinding on.
ENTRYPOINT ["/opt/voxkiln/bin/voxkiln", "serve", "--host", "0.0.0.0", "--allow-host", "localhost"]
CMD ["/voice"]
