# Every image is one static binary and the public CA roots. The binary is compiled on the host, so
# nothing is pulled. The context is bin/images/NAME, which `make up` fills.
FROM scratch
COPY ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
# A new volume at /data takes its owner from this directory.
COPY --chown=65532:65532 data /data
COPY entrypoint /entrypoint
USER 65532:65532
ENTRYPOINT ["/entrypoint"]
