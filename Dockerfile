# Debian, since Temporal's worker needs glibc.
FROM node:22-bookworm-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts && rm -rf dist/bench dist/.tsbuildinfo
# The slim image has no list of authorities, and Temporal's native core does not use Node's.
RUN node -p "tls.rootCertificates.join('\n')" > authorities.pem

FROM node:22-bookworm-slim
WORKDIR /app
COPY --from=build /src/node_modules node_modules
COPY --from=build /src/dist dist
# `stayput install` applies these.
COPY --from=build /src/chart/crds chart/crds
COPY --from=build /src/package.json /src/authorities.pem /src/LICENSE ./
ENV NODE_ENV=production SSL_CERT_FILE=/app/authorities.pem
# A small young generation and one malloc arena save about 60 MB, for a little CPU.
ENV NODE_OPTIONS=--max-semi-space-size=2 MALLOC_ARENA_MAX=1
# A number, so that Kubernetes can tell that it is not root.
USER 1000:1000
ENTRYPOINT ["node", "/app/dist/cli/main.js"]
CMD ["worker"]
