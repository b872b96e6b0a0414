# docker build -t rbridge .
# docker run --rm -v "$PWD:/data" --user "$(id -u)" rbridge demo
ARG BASE=python:3.12-slim-bookworm

FROM ${BASE} AS build
# SELBAL=no leaves selbal's R file out. Otherwise a build that cannot download it fails.
ARG SELBAL=yes
ENV PATH=/opt/rbridge/venv/bin:$PATH RBRIDGE_CACHE=/opt/rbridge/cache NUMBA_CACHE_DIR=/opt/rbridge/kernels
COPY pyproject.toml README.md LICENSE /source/
COPY r_setup /source/r_setup
COPY rbridge /source/rbridge
RUN python3 -m venv /opt/rbridge/venv && pip install --no-cache-dir /source
RUN if [ "$SELBAL" = no ]; then rbridge setup --no-selbal; else rbridge setup --selbal; fi
# numba reads its cache only from a folder that it can write to.
RUN chmod -R a+rwX /opt/rbridge/kernels

FROM ${BASE}
ENV PATH=/opt/rbridge/venv/bin:$PATH RBRIDGE_CACHE=/opt/rbridge/cache NUMBA_CACHE_DIR=/opt/rbridge/kernels HOME=/tmp
COPY --from=build /opt/rbridge /opt/rbridge
RUN useradd --uid 1000 --no-create-home researcher
USER researcher
WORKDIR /data
ENTRYPOINT ["rbridge"]
CMD ["--help"]
