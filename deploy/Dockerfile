# Build from the repository's root: docker build -f deploy/Dockerfile -t deadheat .
FROM node:20-bookworm-slim AS build
WORKDIR /opt/deadheat
COPY package.json package-lock.json ./
# `prepare` would compile sources that are not here yet. Native code comes in prebuilt packages.
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts scripts
COPY packages packages
COPY services services
COPY examples examples
RUN npm run build && npm prune --omit=dev --ignore-scripts && chmod +x dist/packages/cli/main.js

FROM node:20-bookworm-slim
ENV NODE_ENV=production
COPY --from=build /opt/deadheat/node_modules /opt/deadheat/node_modules
COPY --from=build /opt/deadheat/dist /opt/deadheat/dist
COPY package.json /opt/deadheat/
COPY proto /opt/deadheat/proto
COPY examples /opt/deadheat/examples
RUN ln -s /opt/deadheat/dist/packages/cli/main.js /usr/local/bin/deadheat && install -d -o node -g node /data
# The image's `node` user, by number so that Kubernetes can tell that it is not root.
USER 1000:1000
WORKDIR /data
# The gateway's HTTP port. A service that others call needs `--host 0.0.0.0`.
EXPOSE 7420
ENTRYPOINT ["deadheat"]
CMD ["--help"]
