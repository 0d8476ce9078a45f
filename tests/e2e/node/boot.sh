#!/bin/sh
# The guest's first process. This folder is mounted at /mnt, with the programs, the images and a kubeconfig.
set -eux
export PATH=/usr/sbin:/usr/bin

mount -t cgroup2 none /sys/fs/cgroup
mount --make-rshared /
modprobe -a virtio_net overlay br_netfilter
echo 1 > /proc/sys/net/ipv4/ip_forward
echo node > /proc/sys/kernel/hostname
echo "127.0.0.1 localhost node" > /etc/hosts
: > /etc/resolv.conf
echo 00000000000000000000000000000001 > /etc/machine-id

ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
# Packets for Services need a route before kube-proxy's rules rewrite them. QEMU drops all that would leave.
ip route add default dev eth0
iptables -t nat -A POSTROUTING -o eth0 -j MASQUERADE

# The API server reaches the kubelet and webhooks through this proxy.
tinyproxy -c /mnt/tinyproxy.conf

containerd --config /mnt/containerd.toml &
until ctr version; do sleep 1; done
for image in /mnt/*.tar; do
    ctr --namespace k8s.io images import "$image"
done

/mnt/kube-proxy --kubeconfig /mnt/kubeconfig --cluster-cidr 10.244.0.0/24 &
/mnt/kubelet --kubeconfig /mnt/kubeconfig --config /mnt/kubelet.yaml --node-ip 10.0.2.15 --housekeeping-interval 1m
