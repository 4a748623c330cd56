# docker build -t isthmus .                         the service and the command line
# docker build -t isthmus-train --target train .    training, for a host with an NVIDIA GPU
#
# The base needs apt-get, and Python 3.11 or later with venv and its C headers.
ARG BASE_IMAGE=python:3.12-slim-bookworm
ARG NODE_IMAGE=node:22-bookworm-slim

# The browser's decoder, with which the page opens .isth files.
FROM ${NODE_IMAGE} AS web
COPY . /source
WORKDIR /source/codec/web
RUN npm ci && npm run build

FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN apt-get update \
 && apt-get install -y --no-install-recommends gcc libc6-dev \
 && python3 -m venv /opt/isthmus
COPY . /source
COPY --from=web /source/codec/web/dist /source/codec/web/dist
RUN /opt/isthmus/bin/pip wheel --no-deps --wheel-dir /wheel /source
ENV PIP_CONSTRAINT=/source/requirements.lock

FROM build AS serve-packages
RUN /opt/isthmus/bin/pip install "$(echo /wheel/*.whl)[server,formats]"

FROM build AS train-packages
# CUDA comes as Python packages, so the host needs only its driver. Plain "tensorflow" leaves it out.
ARG TENSORFLOW="tensorflow[and-cuda]"
RUN /opt/isthmus/bin/pip install "$(echo /wheel/*.whl)[train]" "$TENSORFLOW" --constraint /source/models/cuda.lock

FROM ${BASE_IMAGE} AS runtime
RUN useradd --uid 10001 --user-group --create-home isthmus \
 && install -d -o isthmus -g isthmus /data
ENV PATH=/opt/isthmus/bin:$PATH
# A number, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
WORKDIR /data
ENTRYPOINT ["isthmus"]

FROM runtime AS train
COPY --from=train-packages /opt/isthmus /opt/isthmus
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
CMD ["train", "--help"]

FROM runtime AS serve
COPY --from=serve-packages /opt/isthmus /opt/isthmus
ENV ISTHMUS_HOST=0.0.0.0 ISTHMUS_PORT=8000
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s CMD ["python", "-c", "\
import http.client, os, sys; \
service = http.client.HTTPConnection('127.0.0.1', int(os.environ['ISTHMUS_PORT'])); \
service.request('GET', '/health'); \
sys.exit(service.getresponse().status != 200)"]
CMD ["serve"]
