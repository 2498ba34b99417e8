# Debian, because Temporal's native bridge needs glibc.
FROM node:20.20.2-bookworm-slim AS base
# Temporal's client reads the system's certificates, which the slim image lacks.
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates \
  && rm -rf /var/lib/apt/lists/*
WORKDIR /app

FROM base AS build
# For better-sqlite3, where no prebuilt binary fits.
RUN apt-get update && apt-get install -y --no-install-recommends g++ make python3
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund && npm rebuild better-sqlite3
COPY . .
RUN node scripts/build.mjs && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM base
ENV NODE_ENV=production
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY package.json LICENSE ./
COPY config/packs config/packs
RUN ln -s /app/dist/src/cli/main.js /usr/local/bin/countersign \
  && install -d -o node -g node -m 700 /var/lib/countersign /srv/files
USER node
# The image holds no Temporal server: mount a config that has temporal.address here.
WORKDIR /etc/countersign
EXPOSE 8788
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:8788/readyz').then((r) => process.exit(r.ok ? 0 : 1))"]
ENTRYPOINT ["countersign"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8788"]
