# Runs the daemon on every node of a Kubernetes cluster; see doc/installing.md. Set the image first.
apiVersion: v1
kind: Namespace
metadata:
  name: everprof
  labels:
    # The other levels forbid hostPID.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: everprof
  namespace: everprof
data:
  everprof.conf: |
    # See everprof.conf(5). To apply it: kubectl -n everprof rollout restart daemonset everprof
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: everprof
  namespace: everprof
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: everprof
  template:
    metadata:
      labels:
        app.kubernetes.io/name: everprof
    spec:
      # It reads the node's processes, and through /proc their files and the containers' names.
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      # A stop seals the log. Should that be cut short, the next start does it.
      terminationGracePeriodSeconds: 120
      containers:
        - name: everprof
          image: everprof:0.1.0
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                - SYS_ADMIN # sampling, BPF, and the node's own name and cgroup paths
                - SYS_PTRACE # other processes' mappings and root directories
                - DAC_READ_SEARCH # other users' programs
                - SYSLOG # the kernel's symbols
                - IPC_LOCK # the rings
                - SETUID # these three are for the workers, which run as nobody
                - SETGID
                - KILL
            seccompProfile:
              type: RuntimeDefault
            # The default profile and label forbid reading processes outside the container.
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
          resources:
            requests:
              cpu: 20m
              memory: 64Mi
            # The daemon keeps within this, and lowers --max-memory to fit it.
            limits:
              memory: 512Mi
          readinessProbe:
            exec:
              command: [everprof, status]
            periodSeconds: 30
            timeoutSeconds: 10
          volumeMounts:
            - name: database
              mountPath: /var/lib/everprof
            - name: configuration
              mountPath: /etc/everprof.conf
              subPath: everprof.conf
              readOnly: true
            - name: modules
              mountPath: /lib/modules
              readOnly: true
            - name: scratch
              mountPath: /var/tmp
      volumes:
        - name: database
          hostPath:
            path: /var/lib/everprof
            type: DirectoryOrCreate
        - name: configuration
          configMap:
            name: everprof
        # For the instructions of the kernel's modules. Their names do not need it.
        - name: modules
          hostPath:
            path: /lib/modules
        - name: scratch
          emptyDir: {}
