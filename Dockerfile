# NODE_IMAGE needs Node under /usr/local, with npm. BASE_IMAGE needs apt, and a glibc that runs that Node.
ARG NODE_IMAGE=node:24-trixie-slim
ARG BASE_IMAGE=debian:trixie-slim

# Runs on the target's architecture, not the builder's: V8's code cache fits only the Node binary that made it.
FROM ${NODE_IMAGE} AS build
WORKDIR /build
COPY package.json package-lock.json .npmrc ./
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build \
  && mkdir /product \
  && cp -R bin dist LICENSE /product/ \
  && cp /usr/local/LICENSE /product/NODE-LICENSE \
  && chmod -R u=rwX,go=rX /product

FROM ${BASE_IMAGE}
# The launcher starts tini itself, since the pod's command skips ENTRYPOINT.
# procps gives operators ps and kill. The webhook makes its certificate with openssl.
RUN apt-get update \
  && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends libstdc++6 openssl procps tini \
  && apt-get clean \
  && rm -rf /var/lib/apt/lists/* \
  && ln -s /opt/compute-domain-daemon/bin/compute-domain-daemon /usr/local/bin/ \
  && ln -s /opt/compute-domain-daemon/bin/compute-domain-daemon /usr/local/bin/kubectl-computedomain
COPY --from=build /usr/local/bin/node /usr/local/bin/node
COPY --from=build /product /opt/compute-domain-daemon
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
# Two images that do not fit each other fail here, and not on a node.
RUN compute-domain-daemon --version

ARG BASE_IMAGE
ARG VERSION=0.3.0
ARG REVISION=""
ARG SOURCE=""
LABEL org.opencontainers.image.title="compute-domain-daemon" \
  org.opencontainers.image.description="Supervisor for nvidia-imex: a drop-in for the ComputeDomain daemon of NVIDIA's DRA driver" \
  org.opencontainers.image.licenses="Apache-2.0" \
  org.opencontainers.image.version="${VERSION}" \
  org.opencontainers.image.revision="${REVISION}" \
  org.opencontainers.image.source="${SOURCE}" \
  org.opencontainers.image.base.name="${BASE_IMAGE}"

ENTRYPOINT ["compute-domain-daemon"]
CMD ["run"]
