# An app in an image of its own. The label tells the server its options. In this directory:
#
#   label=$(docker run --rm -v "$PWD:/app:ro" millrace app label /app/threshold.ts)
#   docker build --label "$label" -t threshold:1.0.0 .
ARG MILLRACE_IMAGE=millrace
FROM ${MILLRACE_IMAGE}
COPY --chown=1000 threshold.ts /app/
ENV MILLRACE_APP_MODULE=/app/threshold.ts
