# What the real Unwind 0.2.0 stored, recorded by capture_backups.py. Do not edit.
# ${...} stands for a namespace, a folder or the cluster's identity.
# A Secret's `stored` is the text inside its v1.json.gz.
files:
  20270102-123542-61bb/manifests/hub/00001.json: |
    {
      "apiVersion": "v1",
      "kind": "List",
      "unwind": {
        "version": 1,
        "cluster": {
          "name": "hub",
          "server": "https://127.0.0.1:36023",
          "uid": "${cluster}"
        },
        "objects": [
          {
            "ref": "${ns}/secret/default",
            "uid": "7cf57a4c-0786-4132-8706-fe069675c069",
            "resource": "secrets",
            "order": 0,
            "fate": "deleted"
          },
          {
            "ref": "${ns}/configmap/default",
            "uid": "ca24ef04-bddd-4d82-9bc6-d5babab1a870",
            "resource": "configmaps",
            "order": 0,
            "fate": "deleted",
            "skip": "controlled",
            "owners": [
              {
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "name": "default",
                "uid": "a2da1a60-d71a-4adc-8231-a9db079522f4",
                "controller": true,
                "blockOwnerDeletion": true
              }
            ]
          },
          {
            "ref": "${ns}/replicaset.apps/default-8c64bcdd4",
            "uid": "4634ed97-c350-4836-bd39-58b8ba5b8870",
            "resource": "replicasets",
            "order": 0,
            "fate": "deleted",
            "skip": "controlled",
            "owners": [
              {
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "name": "default",
                "uid": "a2da1a60-d71a-4adc-8231-a9db079522f4",
                "controller": true,
                "blockOwnerDeletion": true
              }
            ]
          },
          {
            "ref": "${ns}/deployment.apps/default",
            "uid": "a2da1a60-d71a-4adc-8231-a9db079522f4",
            "resource": "deployments",
            "order": 2,
            "fate": "deleted"
          }
        ]
      },
      "items": [
        {
          "kind": "Deployment",
          "apiVersion": "apps/v1",
          "metadata": {
            "name": "default",
            "namespace": "${ns}"
          },
          "spec": {
            "replicas": 0,
            "selector": {
              "matchLabels": {
                "app": "default"
              }
            },
            "template": {
              "metadata": {
                "labels": {
                  "app": "default"
                }
              },
              "spec": {
                "containers": [
                  {
                    "name": "main",
                    "image": "example.invalid/none",
                    "resources": {},
                    "terminationMessagePath": "/dev/termination-log",
                    "terminationMessagePolicy": "File",
                    "imagePullPolicy": "Always"
                  }
                ],
                "restartPolicy": "Always",
                "terminationGracePeriodSeconds": 30,
                "dnsPolicy": "ClusterFirst",
                "securityContext": {},
                "schedulerName": "default-scheduler"
              }
            },
            "strategy": {
              "type": "RollingUpdate",
              "rollingUpdate": {
                "maxUnavailable": "25%",
                "maxSurge": "25%"
              }
            },
            "revisionHistoryLimit": 10,
            "progressDeadlineSeconds": 600
          }
        }
      ],
      "heldBack": [
        {
          "kind": "Secret",
          "apiVersion": "v1",
          "metadata": {
            "name": "default",
            "namespace": "${ns}",
            "annotations": {
              "unwind.dev/withheld": "data"
            }
          },
          "type": "Opaque"
        },
        {
          "kind": "ConfigMap",
          "apiVersion": "v1",
          "metadata": {
            "name": "default",
            "namespace": "${ns}"
          },
          "data": {
            "colour": "grün"
          }
        },
        {
          "kind": "ReplicaSet",
          "apiVersion": "apps/v1",
          "metadata": {
            "name": "default-8c64bcdd4",
            "namespace": "${ns}",
            "labels": {
              "app": "default",
              "pod-template-hash": "8c64bcdd4"
            },
            "annotations": {
              "deployment.kubernetes.io/desired-replicas": "0",
              "deployment.kubernetes.io/max-replicas": "0"
            }
          },
          "spec": {
            "replicas": 0,
            "selector": {
              "matchLabels": {
                "app": "default",
                "pod-template-hash": "8c64bcdd4"
              }
            },
            "template": {
              "metadata": {
                "labels": {
                  "app": "default",
                  "pod-template-hash": "8c64bcdd4"
                }
              },
              "spec": {
                "containers": [
                  {
                    "name": "main",
                    "image": "example.invalid/none",
                    "resources": {},
                    "terminationMessagePath": "/dev/termination-log",
                    "terminationMessagePolicy": "File",
                    "imagePullPolicy": "Always"
                  }
                ],
                "restartPolicy": "Always",
                "terminationGracePeriodSeconds": 30,
                "dnsPolicy": "ClusterFirst",
                "securityContext": {},
                "schedulerName": "default-scheduler"
              }
            }
          }
        }
      ]
    }
  20270102-123542-61bb/manifests/hub/00002.json: |
    {
      "apiVersion": "v1",
      "kind": "List",
      "unwind": {
        "version": 1,
        "cluster": {
          "name": "hub",
          "server": "https://127.0.0.1:36023",
          "uid": "${cluster}"
        },
        "objects": [
          {
            "ref": "${ns}/replicaset.apps/default-8c64bcdd4",
            "uid": "4634ed97-c350-4836-bd39-58b8ba5b8870",
            "resource": "replicasets",
            "order": 0,
            "fate": "deleted",
            "skip": "controlled",
            "owners": [
              {
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "name": "default",
                "uid": "a2da1a60-d71a-4adc-8231-a9db079522f4",
                "controller": true,
                "blockOwnerDeletion": true
              }
            ]
          }
        ]
      },
      "items": [],
      "heldBack": [
        {
          "kind": "ReplicaSet",
          "apiVersion": "apps/v1",
          "metadata": {
            "name": "default-8c64bcdd4",
            "namespace": "${ns}",
            "labels": {
              "app": "default",
              "pod-template-hash": "8c64bcdd4"
            },
            "annotations": {
              "deployment.kubernetes.io/desired-replicas": "0",
              "deployment.kubernetes.io/max-replicas": "0",
              "unwind.dev/own-run": "{\"target\":{\"type\":\"deployment.apps\",\"name\":\"default\",\"namespace\":\"${ns}\",\"cluster\":\"\"},\"uid\":\"a2da1a60-d71a-4adc-8231-a9db079522f4\",\"owner\":\"a2da1a60-d71a-4adc-8231-a9db079522f4\",\"on\":\"4634ed97-c350-4836-bd39-58b8ba5b8870\"}"
            }
          },
          "spec": {
            "replicas": 0,
            "selector": {
              "matchLabels": {
                "app": "default",
                "pod-template-hash": "8c64bcdd4"
              }
            },
            "template": {
              "metadata": {
                "labels": {
                  "app": "default",
                  "pod-template-hash": "8c64bcdd4"
                }
              },
              "spec": {
                "containers": [
                  {
                    "name": "main",
                    "image": "example.invalid/none",
                    "resources": {},
                    "terminationMessagePath": "/dev/termination-log",
                    "terminationMessagePolicy": "File",
                    "imagePullPolicy": "Always"
                  }
                ],
                "restartPolicy": "Always",
                "terminationGracePeriodSeconds": 30,
                "dnsPolicy": "ClusterFirst",
                "securityContext": {},
                "schedulerName": "default-scheduler"
              }
            }
          }
        }
      ]
    }
  20270102-123542-61bb/receipt.json: |
    {
      "version": 1,
      "run": "20270102-123542-61bb",
      "targets": [
        "${ns}/deployment.apps/default",
        "${ns}/secret/default"
      ],
      "startedAt": "2027-01-02T12:35:42.626841Z",
      "server": "https://127.0.0.1:36023",
      "teardown": "",
      "requester": "admin",
      "approver": "admin",
      "options": {
        "prompted": false,
        "impersonated": false
      },
      "digest": "fd8d6c8ff38ab6f1",
      "result": "done",
      "updatedAt": "2027-01-02T12:35:43.091670Z",
      "counts": {
        "deleted": 4
      },
      "backup": "${state}/unwind/runs/20270102-123542-61bb",
      "files": 2,
      "restore": "unwind restore 20270102-123542-61bb",
      "restoredAt": null,
      "objects": [
        {
          "ref": "${ns}/deployment.apps/default",
          "uid": "a2da1a60-d71a-4adc-8231-a9db079522f4",
          "fate": "deleted",
          "time": "2027-01-02T12:35:43.078124Z"
        },
        {
          "ref": "${ns}/secret/default",
          "uid": "7cf57a4c-0786-4132-8706-fe069675c069",
          "fate": "deleted",
          "time": "2027-01-02T12:35:43.066964Z"
        },
        {
          "ref": "${ns}/configmap/default",
          "uid": "ca24ef04-bddd-4d82-9bc6-d5babab1a870",
          "fate": "deleted",
          "time": "2027-01-02T12:35:43.082502Z"
        },
        {
          "ref": "${ns}/replicaset.apps/default-8c64bcdd4",
          "uid": "4634ed97-c350-4836-bd39-58b8ba5b8870",
          "fate": "deleted",
          "time": "2027-01-02T12:35:43.082368Z"
        }
      ]
    }
  20270102-123544-3c39/manifests/hub/00001.json: |
    {
      "apiVersion": "v1",
      "kind": "List",
      "unwind": {
        "version": 1,
        "cluster": {
          "name": "hub",
          "server": "https://127.0.0.1:36023",
          "uid": "${cluster}"
        },
        "objects": [
          {
            "ref": "${ns}/configmap/with-secrets",
            "uid": "956074e6-115d-4a48-9023-c34c0e40716c",
            "resource": "configmaps",
            "order": 0,
            "fate": "deleted",
            "skip": "controlled",
            "owners": [
              {
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "name": "with-secrets",
                "uid": "165fea98-de39-47a5-badb-69b5cd5ab2b8",
                "controller": true,
                "blockOwnerDeletion": true
              }
            ]
          },
          {
            "ref": "${ns}/secret/with-secrets",
            "uid": "6d4984a2-46b0-4203-9ad9-d8801231b0f2",
            "resource": "secrets",
            "order": 0,
            "fate": "deleted"
          },
          {
            "ref": "${ns}/replicaset.apps/with-secrets-bf7dcb4b7",
            "uid": "30796e2e-320e-44bb-8ec7-6e29c2e17882",
            "resource": "replicasets",
            "order": 0,
            "fate": "deleted",
            "skip": "controlled",
            "owners": [
              {
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "name": "with-secrets",
                "uid": "165fea98-de39-47a5-badb-69b5cd5ab2b8",
                "controller": true,
                "blockOwnerDeletion": true
              }
            ]
          },
          {
            "ref": "${ns}/deployment.apps/with-secrets",
            "uid": "165fea98-de39-47a5-badb-69b5cd5ab2b8",
            "resource": "deployments",
            "order": 2,
            "fate": "deleted"
          }
        ],
        "withSecrets": true
      },
      "items": [
        {
          "kind": "Secret",
          "apiVersion": "v1",
          "metadata": {
            "name": "with-secrets",
            "namespace": "${ns}"
          },
          "data": {
            "password": "aHVudGVyMg=="
          },
          "type": "Opaque"
        },
        {
          "kind": "Deployment",
          "apiVersion": "apps/v1",
          "metadata": {
            "name": "with-secrets",
            "namespace": "${ns}"
          },
          "spec": {
            "replicas": 0,
            "selector": {
              "matchLabels": {
                "app": "with-secrets"
              }
            },
            "template": {
              "metadata": {
                "labels": {
                  "app": "with-secrets"
                }
              },
              "spec": {
                "containers": [
                  {
                    "name": "main",
                    "image": "example.invalid/none",
                    "resources": {},
                    "terminationMessagePath": "/dev/termination-log",
                    "terminationMessagePolicy": "File",
                    "imagePullPolicy": "Always"
                  }
                ],
                "restartPolicy": "Always",
                "terminationGracePeriodSeconds": 30,
                "dnsPolicy": "ClusterFirst",
                "securityContext": {},
                "schedulerName": "default-scheduler"
              }
            },
            "strategy": {
              "type": "RollingUpdate",
              "rollingUpdate": {
                "maxUnavailable": "25%",
                "maxSurge": "25%"
              }
            },
            "revisionHistoryLimit": 10,
            "progressDeadlineSeconds": 600
          }
        }
      ],
      "heldBack": [
        {
          "kind": "ConfigMap",
          "apiVersion": "v1",
          "metadata": {
            "name": "with-secrets",
            "namespace": "${ns}"
          },
          "data": {
            "colour": "grün"
          }
        },
        {
          "kind": "ReplicaSet",
          "apiVersion": "apps/v1",
          "metadata": {
            "name": "with-secrets-bf7dcb4b7",
            "namespace": "${ns}",
            "labels": {
              "app": "with-secrets",
              "pod-template-hash": "bf7dcb4b7"
            },
            "annotations": {
              "deployment.kubernetes.io/desired-replicas": "0",
              "deployment.kubernetes.io/max-replicas": "0"
            }
          },
          "spec": {
            "replicas": 0,
            "selector": {
              "matchLabels": {
                "app": "with-secrets",
                "pod-template-hash": "bf7dcb4b7"
              }
            },
            "template": {
              "metadata": {
                "labels": {
                  "app": "with-secrets",
                  "pod-template-hash": "bf7dcb4b7"
                }
              },
              "spec": {
                "containers": [
                  {
                    "name": "main",
                    "image": "example.invalid/none",
                    "resources": {},
                    "terminationMessagePath": "/dev/termination-log",
                    "terminationMessagePolicy": "File",
                    "imagePullPolicy": "Always"
                  }
                ],
                "restartPolicy": "Always",
                "terminationGracePeriodSeconds": 30,
                "dnsPolicy": "ClusterFirst",
                "securityContext": {},
                "schedulerName": "default-scheduler"
              }
            }
          }
        }
      ]
    }
  20270102-123544-3c39/manifests/hub/00002.json: |
    {
      "apiVersion": "v1",
      "kind": "List",
      "unwind": {
        "version": 1,
        "cluster": {
          "name": "hub",
          "server": "https://127.0.0.1:36023",
          "uid": "${cluster}"
        },
        "objects": [
          {
            "ref": "${ns}/replicaset.apps/with-secrets-bf7dcb4b7",
            "uid": "30796e2e-320e-44bb-8ec7-6e29c2e17882",
            "resource": "replicasets",
            "order": 0,
            "fate": "deleted",
            "skip": "controlled",
            "owners": [
              {
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "name": "with-secrets",
                "uid": "165fea98-de39-47a5-badb-69b5cd5ab2b8",
                "controller": true,
                "blockOwnerDeletion": true
              }
            ]
          }
        ],
        "withSecrets": true
      },
      "items": [],
      "heldBack": [
        {
          "kind": "ReplicaSet",
          "apiVersion": "apps/v1",
          "metadata": {
            "name": "with-secrets-bf7dcb4b7",
            "namespace": "${ns}",
            "labels": {
              "app": "with-secrets",
              "pod-template-hash": "bf7dcb4b7"
            },
            "annotations": {
              "deployment.kubernetes.io/desired-replicas": "0",
              "deployment.kubernetes.io/max-replicas": "0",
              "unwind.dev/own-run": "{\"target\":{\"type\":\"deployment.apps\",\"name\":\"with-secrets\",\"namespace\":\"${ns}\",\"cluster\":\"\"},\"uid\":\"165fea98-de39-47a5-badb-69b5cd5ab2b8\",\"owner\":\"165fea98-de39-47a5-badb-69b5cd5ab2b8\",\"on\":\"30796e2e-320e-44bb-8ec7-6e29c2e17882\"}"
            }
          },
          "spec": {
            "replicas": 0,
            "selector": {
              "matchLabels": {
                "app": "with-secrets",
                "pod-template-hash": "bf7dcb4b7"
              }
            },
            "template": {
              "metadata": {
                "labels": {
                  "app": "with-secrets",
                  "pod-template-hash": "bf7dcb4b7"
                }
              },
              "spec": {
                "containers": [
                  {
                    "name": "main",
                    "image": "example.invalid/none",
                    "resources": {},
                    "terminationMessagePath": "/dev/termination-log",
                    "terminationMessagePolicy": "File",
                    "imagePullPolicy": "Always"
                  }
                ],
                "restartPolicy": "Always",
                "terminationGracePeriodSeconds": 30,
                "dnsPolicy": "ClusterFirst",
                "securityContext": {},
                "schedulerName": "default-scheduler"
              }
            }
          }
        }
      ]
    }
  20270102-123544-3c39/receipt.json: |
    {
      "version": 1,
      "run": "20270102-123544-3c39",
      "targets": [
        "${ns}/deployment.apps/with-secrets",
        "${ns}/secret/with-secrets"
      ],
      "startedAt": "2027-01-02T12:35:44.015680Z",
      "server": "https://127.0.0.1:36023",
      "teardown": "",
      "requester": "admin",
      "approver": "admin",
      "options": {
        "backup": "WithSecrets",
        "prompted": false,
        "impersonated": false
      },
      "digest": "cd195a1e554da6a7",
      "result": "done",
      "updatedAt": "2027-01-02T12:35:44.705803Z",
      "counts": {
        "deleted": 4
      },
      "backup": "${state}/unwind/runs/20270102-123544-3c39",
      "files": 2,
      "restore": "unwind restore 20270102-123544-3c39",
      "restoredAt": null,
      "objects": [
        {
          "ref": "${ns}/deployment.apps/with-secrets",
          "uid": "165fea98-de39-47a5-badb-69b5cd5ab2b8",
          "fate": "deleted",
          "time": "2027-01-02T12:35:44.666026Z"
        },
        {
          "ref": "${ns}/secret/with-secrets",
          "uid": "6d4984a2-46b0-4203-9ad9-d8801231b0f2",
          "fate": "deleted",
          "time": "2027-01-02T12:35:44.596414Z"
        },
        {
          "ref": "${ns}/configmap/with-secrets",
          "uid": "956074e6-115d-4a48-9023-c34c0e40716c",
          "fate": "deleted",
          "time": "2027-01-02T12:35:44.682156Z"
        },
        {
          "ref": "${ns}/replicaset.apps/with-secrets-bf7dcb4b7",
          "uid": "30796e2e-320e-44bb-8ec7-6e29c2e17882",
          "fate": "deleted",
          "time": "2027-01-02T12:35:44.681829Z"
        }
      ]
    }
secrets:
- apiVersion: v1
  kind: Secret
  metadata:
    name: manifests-0fad6440-9190-43bf-9c3b-b82f948b0559-64047604b0fe
    namespace: ${daemon_ns}
    labels:
      app.kubernetes.io/name: unwind
      unwind.dev/backup: 0fad6440-9190-43bf-9c3b-b82f948b0559
      unwind.dev/backup-name: b737815f5ca9697f685dfe2b5fe1f7b1
      unwind.dev/backup-part: manifests
    annotations:
      unwind.dev/chunk: '{"teardown":"captured","file":"manifests/hub/00002.json","generation":1,"number":0,"of":1,"size":869}'
  immutable: true
  type: unwind.dev/backup
  stored: |
    {
      "apiVersion": "v1",
      "kind": "List",
      "unwind": {
        "version": 1,
        "cluster": {
          "name": "hub",
          "server": "https://127.0.0.1:36023",
          "uid": "${cluster}"
        },
        "objects": [
          {
            "ref": "${ns}/replicaset.apps/teardown-58557bc7bc",
            "uid": "671aa07e-22e6-4a73-bec0-4213e8d4ae27",
            "resource": "replicasets",
            "order": 0,
            "fate": "deleted",
            "skip": "controlled",
            "owners": [
              {
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "name": "teardown",
                "uid": "e52a21d4-1922-45df-bf22-d817f2905714",
                "controller": true,
                "blockOwnerDeletion": true
              }
            ]
          }
        ],
        "withSecrets": true
      },
      "items": [],
      "heldBack": [
        {
          "kind": "ReplicaSet",
          "apiVersion": "apps/v1",
          "metadata": {
            "name": "teardown-58557bc7bc",
            "namespace": "${ns}",
            "labels": {
              "app": "teardown",
              "pod-template-hash": "58557bc7bc"
            },
            "annotations": {
              "deployment.kubernetes.io/desired-replicas": "0",
              "deployment.kubernetes.io/max-replicas": "0",
              "unwind.dev/own-run": "{\"target\":{\"type\":\"deployment.apps\",\"name\":\"teardown\",\"namespace\":\"${ns}\",\"cluster\":\"\"},\"uid\":\"e52a21d4-1922-45df-bf22-d817f2905714\",\"owner\":\"e52a21d4-1922-45df-bf22-d817f2905714\",\"on\":\"671aa07e-22e6-4a73-bec0-4213e8d4ae27\"}"
            }
          },
          "spec": {
            "replicas": 0,
            "selector": {
              "matchLabels": {
                "app": "teardown",
                "pod-template-hash": "58557bc7bc"
              }
            },
            "template": {
              "metadata": {
                "labels": {
                  "app": "teardown",
                  "pod-template-hash": "58557bc7bc"
                }
              },
              "spec": {
                "containers": [
                  {
                    "name": "main",
                    "image": "example.invalid/none",
                    "resources": {},
                    "terminationMessagePath": "/dev/termination-log",
                    "terminationMessagePolicy": "File",
                    "imagePullPolicy": "Always"
                  }
                ],
                "restartPolicy": "Always",
                "terminationGracePeriodSeconds": 30,
                "dnsPolicy": "ClusterFirst",
                "securityContext": {},
                "schedulerName": "default-scheduler"
              }
            }
          }
        }
      ]
    }
- apiVersion: v1
  kind: Secret
  metadata:
    name: manifests-0fad6440-9190-43bf-9c3b-b82f948b0559-b0d240b6df25
    namespace: ${daemon_ns}
    labels:
      app.kubernetes.io/name: unwind
      unwind.dev/backup: 0fad6440-9190-43bf-9c3b-b82f948b0559
      unwind.dev/backup-name: b737815f5ca9697f685dfe2b5fe1f7b1
      unwind.dev/backup-part: manifests
    annotations:
      unwind.dev/chunk: '{"teardown":"captured","file":"manifests/hub/00001.json","generation":1,"number":0,"of":1,"size":1109}'
  immutable: true
  type: unwind.dev/backup
  stored: |
    {
      "apiVersion": "v1",
      "kind": "List",
      "unwind": {
        "version": 1,
        "cluster": {
          "name": "hub",
          "server": "https://127.0.0.1:36023",
          "uid": "${cluster}"
        },
        "objects": [
          {
            "ref": "${ns}/configmap/teardown",
            "uid": "786308b4-77e2-47f4-a37a-acb9f55d4e6d",
            "resource": "configmaps",
            "order": 0,
            "fate": "deleted",
            "skip": "controlled",
            "owners": [
              {
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "name": "teardown",
                "uid": "e52a21d4-1922-45df-bf22-d817f2905714",
                "controller": true,
                "blockOwnerDeletion": true
              }
            ]
          },
          {
            "ref": "${ns}/secret/teardown",
            "uid": "453e349c-500e-4eff-bfb3-cc7ab0f49ed0",
            "resource": "secrets",
            "order": 0,
            "fate": "deleted"
          },
          {
            "ref": "${ns}/replicaset.apps/teardown-58557bc7bc",
            "uid": "671aa07e-22e6-4a73-bec0-4213e8d4ae27",
            "resource": "replicasets",
            "order": 0,
            "fate": "deleted",
            "skip": "controlled",
            "owners": [
              {
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "name": "teardown",
                "uid": "e52a21d4-1922-45df-bf22-d817f2905714",
                "controller": true,
                "blockOwnerDeletion": true
              }
            ]
          },
          {
            "ref": "${ns}/deployment.apps/teardown",
            "uid": "e52a21d4-1922-45df-bf22-d817f2905714",
            "resource": "deployments",
            "order": 2,
            "fate": "deleted"
          }
        ],
        "withSecrets": true
      },
      "items": [
        {
          "kind": "Secret",
          "apiVersion": "v1",
          "metadata": {
            "name": "teardown",
            "namespace": "${ns}"
          },
          "data": {
            "password": "aHVudGVyMg=="
          },
          "type": "Opaque"
        },
        {
          "kind": "Deployment",
          "apiVersion": "apps/v1",
          "metadata": {
            "name": "teardown",
            "namespace": "${ns}"
          },
          "spec": {
            "replicas": 0,
            "selector": {
              "matchLabels": {
                "app": "teardown"
              }
            },
            "template": {
              "metadata": {
                "labels": {
                  "app": "teardown"
                }
              },
              "spec": {
                "containers": [
                  {
                    "name": "main",
                    "image": "example.invalid/none",
                    "resources": {},
                    "terminationMessagePath": "/dev/termination-log",
                    "terminationMessagePolicy": "File",
                    "imagePullPolicy": "Always"
                  }
                ],
                "restartPolicy": "Always",
                "terminationGracePeriodSeconds": 30,
                "dnsPolicy": "ClusterFirst",
                "securityContext": {},
                "schedulerName": "default-scheduler"
              }
            },
            "strategy": {
              "type": "RollingUpdate",
              "rollingUpdate": {
                "maxUnavailable": "25%",
                "maxSurge": "25%"
              }
            },
            "revisionHistoryLimit": 10,
            "progressDeadlineSeconds": 600
          }
        }
      ],
      "heldBack": [
        {
          "kind": "ConfigMap",
          "apiVersion": "v1",
          "metadata": {
            "name": "teardown",
            "namespace": "${ns}"
          },
          "data": {
            "colour": "grün"
          }
        },
        {
          "kind": "ReplicaSet",
          "apiVersion": "apps/v1",
          "metadata": {
            "name": "teardown-58557bc7bc",
            "namespace": "${ns}",
            "labels": {
              "app": "teardown",
              "pod-template-hash": "58557bc7bc"
            },
            "annotations": {
              "deployment.kubernetes.io/desired-replicas": "0",
              "deployment.kubernetes.io/max-replicas": "0"
            }
          },
          "spec": {
            "replicas": 0,
            "selector": {
              "matchLabels": {
                "app": "teardown",
                "pod-template-hash": "58557bc7bc"
              }
            },
            "template": {
              "metadata": {
                "labels": {
                  "app": "teardown",
                  "pod-template-hash": "58557bc7bc"
                }
              },
              "spec": {
                "containers": [
                  {
                    "name": "main",
                    "image": "example.invalid/none",
                    "resources": {},
                    "terminationMessagePath": "/dev/termination-log",
                    "terminationMessagePolicy": "File",
                    "imagePullPolicy": "Always"
                  }
                ],
                "restartPolicy": "Always",
                "terminationGracePeriodSeconds": 30,
                "dnsPolicy": "ClusterFirst",
                "securityContext": {},
                "schedulerName": "default-scheduler"
              }
            }
          }
        }
      ]
    }
- apiVersion: v1
  kind: Secret
  metadata:
    name: receipt-0fad6440-9190-43bf-9c3b-b82f948b0559-68b48d4b08e4
    namespace: ${daemon_ns}
    labels:
      app.kubernetes.io/name: unwind
      unwind.dev/backup: 0fad6440-9190-43bf-9c3b-b82f948b0559
      unwind.dev/backup-name: b737815f5ca9697f685dfe2b5fe1f7b1
      unwind.dev/backup-part: receipt
    annotations:
      unwind.dev/chunk: '{"teardown":"captured","file":"receipt.json","generation":2,"number":0,"of":1,"size":545}'
  immutable: true
  type: unwind.dev/backup
  stored: |
    {
      "version": 1,
      "run": "teardown/captured",
      "targets": [
        "${ns}/deployment/teardown",
        "${ns}/secret/teardown"
      ],
      "startedAt": "2027-01-02T12:35:46.896795Z",
      "server": "https://127.0.0.1:36023",
      "teardown": "captured",
      "requester": "unknown",
      "approver": "unknown",
      "options": {
        "backup": "WithSecrets"
      },
      "digest": "b69d9d1eded1a861",
      "result": "done",
      "updatedAt": "2027-01-02T12:35:47.064990Z",
      "counts": {
        "deleted": 4
      },
      "backup": "teardown/captured",
      "files": 2,
      "restore": "unwind restore teardown/captured -n ${daemon_ns}",
      "restoredAt": null,
      "objects": [
        {
          "ref": "${ns}/deployment.apps/teardown",
          "uid": "e52a21d4-1922-45df-bf22-d817f2905714",
          "fate": "deleted",
          "time": "2027-01-02T12:35:47.020210Z"
        },
        {
          "ref": "${ns}/secret/teardown",
          "uid": "453e349c-500e-4eff-bfb3-cc7ab0f49ed0",
          "fate": "deleted",
          "time": "2027-01-02T12:35:46.993340Z"
        },
        {
          "ref": "${ns}/configmap/teardown",
          "uid": "786308b4-77e2-47f4-a37a-acb9f55d4e6d",
          "fate": "deleted",
          "time": "2027-01-02T12:35:47.044726Z"
        },
        {
          "ref": "${ns}/replicaset.apps/teardown-58557bc7bc",
          "uid": "671aa07e-22e6-4a73-bec0-4213e8d4ae27",
          "fate": "deleted",
          "time": "2027-01-02T12:35:47.037819Z"
        }
      ]
    }
