#!/usr/bin/env bash
# usage: e2e/cmd/try-dist.sh RELEASE_DIR...      (from the checkout's root; `make test-dist` runs it)
#
# Starts a cluster without the product. Then, with nothing but a copy of each release outside the
# checkout, it installs that, runs a pod on a fraction of a GPU, checks its limit and uninstalls.
set -euo pipefail

(($# > 0)) || { echo "usage: $0 RELEASE_DIR..." >&2; exit 2; }
checkout=$PWD arch=$(go env GOHOSTARCH) system=tensor-fusion-sys
cluster=$checkout/.local/e2e-dist
scratch=$(mktemp -d)
export KUBECONFIG=$cluster/kubeconfig PATH=$scratch/bin:$checkout/.local/bin:$PATH

localcluster() { "$checkout/tools/as-root.sh" "$checkout/.local/build/localcluster" "$@" --dir "$cluster"; }

finish() {
  (($? == 0)) || { kubectl get pods,resourceclaims --all-namespaces; kubectl events --all-namespaces --types=Warning; } >&2 || true
  rm -rf "$scratch"
  localcluster down
}

# expect WHAT WANTED GOT
expect() {
  [[ $3 == *"$2"* ]] || { echo "try-dist: $1: wanted '$2', got '$3'" >&2; exit 1; }
  echo "    $1: $2"
}

alloc_status() { kubectl exec --namespace "$1" fraction -- gpu-probe alloc "$2" >/dev/null 2>&1 && echo 'exit 0' || echo "exit $?"; }

install_release() {
  sha256sum --check --strict --quiet SHA256SUMS
  tar -xzf "kubectl-tensorfusion_${version}_linux_$arch.tar.gz" -C "$scratch/bin"
  localcluster load --archive "tensor-fusion-dra_${version}_linux_$arch.image.tar.gz"
  # The chart's defaults must name the archive's image.
  helm install tensor-fusion "tensor-fusion-$version.tgz" --namespace $system --set image.pullPolicy=Never --wait --timeout 5m >/dev/null
  expect "the CLI's version" "$version" "$(kubectl tensorfusion --version)"
  for program in deployment/tensor-fusion-operator daemonset/tensor-fusion-kubelet-plugin; do
    expect "the version of $program" "$version" "$(kubectl exec --namespace $system $program -- "${program#*/}" --version)"
  done
}

run_fraction() {
  local namespace=$1
  kubectl create namespace "$namespace" >/dev/null
  kubectl wait --namespace "$namespace" --for=create serviceaccount/default --timeout=1m >/dev/null
  kubectl wait --for=create gpupool/tensor-fusion-shared --timeout=2m >/dev/null
  kubectl wait --for=condition=Ready gpupool/tensor-fusion-shared --timeout=2m >/dev/null
  kubectl run fraction --namespace "$namespace" --image localhost/gpu-probe:dev --labels tensor-fusion.ai/enabled=true \
    --annotations=tensor-fusion.ai/{tflops-request=10,vram-request=4Gi,vram-limit=4Gi} \
    --overrides '{"spec": {"terminationGracePeriodSeconds": 1}}' >/dev/null
  kubectl wait --namespace "$namespace" --for=condition=Ready pod/fraction --timeout=3m >/dev/null
  expect "3Gi fit in 4Gi" 'exit 0' "$(alloc_status "$namespace" 3Gi)"
  expect "5Gi are out of memory" 'exit 2' "$(alloc_status "$namespace" 5Gi)"
  expect "the CLI shows the pod" fraction "$(kubectl tensorfusion top pods --namespace "$namespace")"
  kubectl delete pod fraction --namespace "$namespace" >/dev/null
}

trap finish EXIT
trap 'exit 130' INT TERM
mkdir "$scratch/bin"
localcluster down
localcluster up --tools .local/tools --kubernetes .local/tools --standin .local/build/standin --sleep .local/build/sleep
kubectl create namespace $system >/dev/null
kubectl label namespace $system pod-security.kubernetes.io/enforce=privileged >/dev/null

count=0
for release; do
  count=$((count + 1))
  cp -R "$release" "$scratch/$count"
  cd "$scratch/$count"
  version=$(helm show chart tensor-fusion-*.tgz | sed -n 's/^version: //p')
  echo "==> Installing release $version from $PWD"
  install_release
  run_fraction "release-$count"
  helm uninstall tensor-fusion --namespace $system --cascade foreground --wait --timeout 5m >/dev/null
  cd "$checkout"
done
echo "==> Each release installs, and holds a pod to its fraction"
