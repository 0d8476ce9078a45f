apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
# Emulation is slow.
runtimeRequestTimeout: 10m
# There is no DNS server, but the kubelet would warn of each Pod without an address for one.
clusterDNS: [10.96.0.10]
# No image could be pulled again.
imageGCHighThresholdPercent: 100
