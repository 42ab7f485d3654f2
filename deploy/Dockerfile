# From the project's root: docker build -f deploy/Dockerfile -t loadstone .
# The base must be Debian 12 or a system with the same packages.
ARG BASE_IMAGE=debian:12-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /src
COPY scripts/install-packages scripts/build-packages.txt scripts/
RUN xargs scripts/install-packages dpkg-dev file <scripts/build-packages.txt
COPY . .
RUN cmake -S . -B build -G Ninja -DCMAKE_UNITY_BUILD=ON -DLOADSTONE_BUILD_TESTS=OFF \
 && scripts/package

FROM ${BASE_IMAGE}
COPY --from=build /src/build/package/*.deb /tmp/
RUN apt-get update -qq \
 && apt-get install -qq --no-install-recommends /tmp/loadstone_*.deb \
 && rm -rf /tmp/loadstone_*.deb /var/lib/apt/lists/* \
 && install -d -o 65532 -g 65532 /var/lib/loadstone

# The server writes nowhere but its store, so the root can be read-only.
USER 65532:65532
VOLUME /var/lib/loadstone
ENV LOADSTONE_LISTEN=[::]:50051 \
    LOADSTONE_HTTP_LISTEN=[::]:8080 \
    LOADSTONE_HEALTH_LISTEN=[::]:50052 \
    LOADSTONE_METRICS_LISTEN=[::]:9464 \
    LOADSTONE_STORE=/var/lib/loadstone/store \
    LOADSTONE_CACHE_DIR=/var/lib/loadstone/cache
EXPOSE 8080 50051 50052 9464
ENTRYPOINT ["loadstone-server"]
