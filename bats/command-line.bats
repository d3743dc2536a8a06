#!/usr/bin/env bats
# What the command does before it reaches a cluster. These tests need none.
bats_require_minimum_version 1.5.0
load harness/assert

setup() {
  cd "$BATS_TEST_TMPDIR" || return
  mkdir -p node/imexd
  cp "$PROJECT/sim/imex/imexd.cfg.tmpl" node/imexd/
  echo '127.0.0.1 localhost' >node/hosts
  # Nothing listens on this port.
  cat >kubeconfig <<EOF
{ "current-context": "c", "contexts": [{ "name": "c", "context": { "cluster": "c", "user": "c" } }],
  "clusters": [{ "name": "c", "cluster": { "server": "https://127.0.0.1:1" } }],
  "users": [{ "name": "c", "user": { "token": "none" } }] }
EOF
}

# daemon [VARIABLE=value...] ARGUMENT...: with good settings but for those given. It is ended if it runs on.
daemon() {
  local overrides=()
  while [[ $1 == [A-Z]*=* ]]; do overrides+=("$1") && shift; done
  timeout 60 env -i "PATH=$PATH" CLIQUE_ID=0e7f3c1a-52b4-4d6e-9a80-3f1c5b7d9e24.0 \
    COMPUTE_DOMAIN_UUID=6b1d8f40-7c2e-4a95-b3d7-e08a4c6f2159 COMPUTE_DOMAIN_NAME=job COMPUTE_DOMAIN_NAMESPACE=default \
    NODE_NAME=node-a POD_IP=127.0.0.9 POD_UID=c94a2e76-1f08-4b3d-8e65-7a0d3b9f1c42 POD_NAME=daemon POD_NAMESPACE=driver \
    MAX_NODES_PER_IMEX_DOMAIN=18 "CONFIG_DIR=$PWD/node/imexd" "HOSTS_FILE=$PWD/node/hosts" "RUNTIME_DIR=$PWD/node/run" \
    "KUBECONFIG=$PWD/kubeconfig" HTTP_ENDPOINT= "${overrides[@]}" compute-domain-daemon "$@"
}

files() {
  find node -printf '%p %s %T@\n' | sort
}

# refuses SETTING PART...: `run` exits by itself and writes nothing, with one line that has every part.
refuses() {
  local before
  before=$(files)
  run daemon "$1" run
  ((status == 1 || status == 2)) || fail "exit status $status: $output" || return
  equals "${#lines[@]}" 1
  contains "$output" "${@:2}"
  prints "$before" files
}

@test "--version prints the package's version" {
  run -0 compute-domain-daemon --version
  contains "$output" "$(node --print 'require(process.argv[1]).version' "$PROJECT/package.json")"
}

@test "--help names the commands, and none of the daemon's settings" {
  run -0 compute-domain-daemon --help
  contains "$output" $'\n  run ' $'\n  check ' $'\n  status '
  [[ $output != *--cliqueid* ]]
}

@test "run --help names each flag of the contract with its variable" {
  run -0 compute-domain-daemon run --help
  contains "$output" --cliqueid CLIQUE_ID --compute-domain-uuid COMPUTE_DOMAIN_UUID --node-name NODE_NAME \
    --pod-ip POD_IP --max-nodes-per-imex-domain MAX_NODES_PER_IMEX_DOMAIN --feature-gates FEATURE_GATES --logging-format
}

@test "an unknown command or flag is refused by name" {
  fails_with frobnicate daemon frobnicate
  refuses --no-such-flag --no-such-flag
}

@test "a missing domain UID points at CDI" {
  refuses COMPUTE_DOMAIN_UUID= COMPUTE_DOMAIN_UUID CDI
}

@test "an address that is none is refused, with its flag, its variable and its value" {
  local value
  for value in 127.1 0127.0.0.1 127.0.0.256 ::1%lo node-a; do
    refuses "POD_IP=$value" POD_IP --pod-ip "$value"
  done
}

@test "a slot count that is none is refused" {
  local value
  for value in 0 -3 1.5 many; do
    refuses "MAX_NODES_PER_IMEX_DOMAIN=$value" MAX_NODES_PER_IMEX_DOMAIN --max-nodes-per-imex-domain "$value"
  done
}

@test "cliques without names are refused, and so is a gate that is neither true nor false" {
  refuses FEATURE_GATES=ComputeDomainCliques=true,IMEXDaemonsWithDNSNames=false, ComputeDomainCliques IMEXDaemonsWithDNSNames
  refuses FEATURE_GATES=ComputeDomainCliques=maybe, FEATURE_GATES maybe
}

@test "a setting with a few allowed values lists them" {
  refuses --logging-format=xml --logging-format xml text json
  refuses PEER_NAMES=short PEER_NAMES short scoped plain
}

@test "other bad settings are named with their value" {
  refuses NODE_NAME= NODE_NAME
  refuses HTTP_ENDPOINT=:99999 HTTP_ENDPOINT 99999
  refuses DEAD_MEMBER_TIMEOUT=soon DEAD_MEMBER_TIMEOUT soon
  refuses "KUBECONFIG=$PWD/absent" "$PWD/absent"
}

@test "a line break in a value stays on the error's one line" {
  refuses $'POD_IP=127.0.0.9\nDAEMONIZE=1' POD_IP
}

@test "startup probe: check fails with one line when no supervisor has run" {
  run -1 daemon -v 4 check
  equals "${#lines[@]}" 1
  contains "$output" "$PWD/node/run"
}
