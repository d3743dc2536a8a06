# Helm 4 takes a post-renderer only as a plugin. HELM_PLUGINS=deploy finds this one; installed, it upsets Helm 3.
apiVersion: v1
type: postrenderer/v1
name: compute-domain-daemon-image
version: 0.2.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: ${HELM_PLUGIN_DIR}/post-render.sh
