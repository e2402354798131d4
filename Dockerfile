# The server and every built-in app, and the base for apps of your own. Both images must have the same Node.
ARG BUILD_IMAGE=node:24
ARG BASE_IMAGE=node:24-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /source
COPY package.json package-lock.json ./
COPY scripts/install.js scripts/
# The source is not here yet, so that this layer outlives changes to it.
RUN npm pkg delete scripts.prepare && node scripts/install.js
COPY . .
RUN npm run build \
 && npm prune --omit=dev --ignore-scripts --no-audit --no-fund \
 && find node_modules/better-sqlite3* -type f ! -name '*.js' ! -name package.json ! -name LICENSE \
      ! -name better_sqlite3.node ! -name 'linux*.node' -exec rm {} + \
 && find dist node_modules -type f \( -name '*.map' -o -name '*.d.ts' -o -name '*.d.[cm]ts' \) -exec rm {} + \
 && mkdir -p /image/opt/millrace \
 && mv package.json LICENSE dist node_modules /image/opt/millrace/

FROM ${BASE_IMAGE}
COPY --from=build /image/opt/millrace /opt/millrace
# Stages share /data, whatever user they run as. Group 0 is for platforms that pick the user themselves.
RUN printf '#!/bin/sh\nexec node /opt/millrace/dist/cli/main.js "$@"\n' > /usr/local/bin/millrace \
 && chmod 755 /usr/local/bin/millrace \
 && mkdir -p /data /var/lib/millrace \
 && chmod 1777 /data \
 && chown 1000:0 /var/lib/millrace \
 && chmod 770 /var/lib/millrace
ENV NODE_ENV=production MILLRACE_HOST=0.0.0.0 MILLRACE_DATA_DIR=/var/lib/millrace
USER 1000
WORKDIR /data
EXPOSE 9393
ENTRYPOINT ["millrace"]
CMD ["server"]
