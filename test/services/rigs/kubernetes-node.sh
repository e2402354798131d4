# The control plane and the node of kubernetes.ts. Runs in that rig's directory, as the first process of new
# network, mount and process namespaces.
set -eu
address=$1
service_range=${2%.*}.0/24
trap 'tail -n 5 log/*' ERR

for private in /run /var/lib /var/log; do mount -t tmpfs tmpfs $private; done
mount --make-rshared /

# The kubelet insists on these values. It is shown files that hold them, and the kernel's own stay as they are.
show_setting() {
  echo "$2" > "/run/${1##*/}"
  mount --bind "/run/${1##*/}" "/proc/sys/$1"
}
show_setting vm/overcommit_memory 1
show_setting kernel/panic 10
show_setting kernel/panic_on_oops 1

ip link set lo up
ip link add cni0 up type bridge
ip address add "$address/24" dev cni0
# Without a route, a connection to a Service fails before the firewall can redirect it.
ip route add "$service_range" dev cni0

start() { "$@" > "log/$1" 2>&1 & }
retry() {
  for _ in $(seq 600); do "$@" > log/retry 2>&1 && return; sleep 0.2; done
  false
}

start etcd --data-dir /run/etcd
start containerd --config containerd.toml
start kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$address" \
  --service-cluster-ip-range "$service_range" --authorization-mode RBAC --token-auth-file tokens.csv \
  --tls-cert-file cert.pem --tls-private-key-file key.pem \
  --service-account-issuer https://rig.test \
  --service-account-key-file key.pem --service-account-signing-key-file key.pem \
  --kubelet-client-certificate cert.pem --kubelet-client-key key.pem \
  --kubelet-preferred-address-types InternalIP
until [ -e images.tar ]; do sleep 0.2; done
retry ctr --namespace k8s.io images import images.tar
retry kubectl get --raw /readyz

start kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --root-ca-file ca.pem \
  --flex-volume-plugin-dir /run/plugins
start kube-scheduler --kubeconfig kubeconfig --leader-elect=false
start kubelet --kubeconfig kubeconfig --config kubelet.json --node-ip "$address" --volume-plugin-dir /run/plugins
# A limit of 0 leaves the machine's table of connections alone.
start kube-proxy --kubeconfig kubeconfig --conntrack-max-per-core 0 --oom-score-adj 0
retry kubectl wait --for condition=Ready node --all
retry kubectl get serviceaccount default
echo 'The node is ready.'
wait
