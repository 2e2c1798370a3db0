# One image for every role. From the top of the source tree:
#   docker build -f deploy/docker/Dockerfile -t mangrove .
FROM debian:bookworm-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
WORKDIR /src
COPY . .
RUN make package

FROM debian:bookworm-slim
# The number is fixed, since volumes and Kubernetes know the user only by it.
RUN groupadd --system --gid 450 mangrove \
    && useradd --system --uid 450 --gid 450 --home-dir /var/lib/mangrove mangrove
RUN --mount=from=build,source=/src/build/packages,target=/packages \
    apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates /packages/*.deb \
    && rm -rf /var/lib/apt/lists/*
COPY deploy/docker/container.conf /etc/salt/master.d/
COPY deploy/docker/container.conf /etc/salt/minion.d/
VOLUME /var/lib/mangrove
EXPOSE 4505 4506
USER 450:450
CMD ["mangrove", "master"]
