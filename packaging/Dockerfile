# docker build -f packaging/Dockerfile -t stackpipe .
# `./dev package` installs GCC 16, CMake 4.4 and Node 26. The final image has none of them.
FROM debian:12-slim AS build
COPY . /src
RUN /src/dev package

FROM debian:12-slim
COPY --from=build /src/build/package/*.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/*.deb \
    && rm -rf /tmp/*.deb /var/lib/apt/lists/* \
    && install -d -o stackpipe /run/stackpipe /var/lib/stackpipe
USER stackpipe
ENTRYPOINT ["stackpipe"]
CMD ["serve", "--socket", "/run/stackpipe/socket", "--out-dir", "/var/lib/stackpipe"]
