FROM python:3.13-slim

# For the render queue, build with --build-arg PACKAGES=chromium.
ARG PACKAGES=""
RUN if [ -n "$PACKAGES" ]; then \
        apt-get update && apt-get install --yes --no-install-recommends $PACKAGES && rm -rf /var/lib/apt/lists/*; \
    fi

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir --constraint /source/constraints.txt '/source[all]' && rm -rf /source

RUN useradd --create-home keepnet && install --directory --owner keepnet /archive
# Docker's default seccomp profile forbids the namespaces that Chromium's own sandbox is made of.
ENV KEEPNET_BROWSER_SANDBOX=off
USER keepnet
WORKDIR /home/keepnet
ENTRYPOINT ["keepnet"]
CMD ["worker"]
