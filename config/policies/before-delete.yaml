# Conditions to meet, and changes to make, before an object is deleted.
apiVersion: unwind.dev/v1alpha1
kind: DeletionPolicy
metadata:
  name: before-delete
spec:
  rules:
    # Refused until the bucket reports no objects. A bucket that reports nothing is refused too.
    - name: empty-buckets-only
      match:
        types: [buckets.storage.example.com]
      require:
        - path: status.objectCount
          equals: 0
          message: empty the bucket first

    # Scale down and wait. After two minutes the delete goes ahead anyway.
    - name: drain-workers
      match:
        types: [deployments.apps]
        selector:
          matchLabels: {role: worker}
      prepare:
        - patch: {spec: {replicas: 0}}
          until:
            - {path: status.replicas, exists: false}
          timeout: 2m

    # Ask for a last backup. Without one, the database is not deleted.
    - name: last-backup
      match:
        types: [databases.db.example.com]
      prepare:
        - summary: take a last backup
          patch:
            metadata:
              annotations: {db.example.com/backup: requested}
          until:
            - {path: status.lastBackupTime, changed: true}
          timeout: 30m
          onTimeout: Block
