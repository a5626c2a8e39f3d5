# Every image is one static binary and the public CA roots. The binary is compiled on the host, so
# nothing is pulled. `make up` and `make images` supply the context. `make push` builds the same
# image without Docker, in .tools/release.
FROM scratch
COPY ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
# A new volume at /data takes its owner from this directory.
COPY --chown=65532:65532 data /data
# Only the local stack's other parts have a probe.
COPY entrypoint probe* /
USER 65532:65532
ENTRYPOINT ["/entrypoint"]
